#pragma once

#include "model/features/encoder.hpp"
#include "model/input/record_files.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What a set of examples is read for.
struct Purpose {
  bool with_labels = true;         ///< Without them, each record must give one row.
  std::vector<std::string> keep;   ///< Columns to carry along as they are written.
  const FileList* list = nullptr;  ///< The files to read, in place of what the patterns name now.
};

/// One set of examples, as the model sees them. Thread-safe.
class Dataset {
 public:
  using Visit = FunctionRef<bool(const Examples&)>;

  /// The encoding and `spec` must outlive it. `log` may be null.
  Dataset(const DataSet& data, const DataSpec& spec, const Encoding& encoding,
          const Purpose& purpose, const Log& log);

  std::string name() const;
  const Encoder& encoder() const { return encoder_; }
  /// Null for arrays.
  const RecordFiles* files() const { return files_.get(); }

  /// Visits all rows in file order, a part at a time, until `visit` returns false. Returns the
  /// tally of the parts that it visited.
  Tally each_part(Visit visit) const;

  /// The rows of a block for whose offset in the file `wanted` returns true.
  Examples decode(const Block& block, FunctionRef<bool(std::uint64_t)> wanted) const;
  Examples decode(const Block& block) const;

  /// Throws an InputError if too many of so many rows were bad.
  void require_few_skipped(std::uint64_t bad, std::uint64_t rows) const;
  /// The lines of a data report.
  std::vector<std::string> report(const Tally& tally) const;

 private:
  void warn_of_absent_columns(const Log& log) const;

  Encoder encoder_;
  double max_skipped_share_;
  std::shared_ptr<const ArraySource> arrays_;
  std::unique_ptr<RecordFiles> files_;
};

}  // namespace troupe
