#pragma once

#include <mutex>

#include "model/features/encoder.hpp"
#include "model/input/record_files.hpp"

namespace troupe {

/// One set of examples as the model sees them: held in memory if small, else streamed. Thread-safe.
class Dataset {
 public:
  /// Files up to this size are decoded once and kept.
  static constexpr std::uint64_t most_resident_bytes = std::uint64_t{32} << 20U;

  /// The encoding and `spec` must outlive it. `loaded` spares loading arrays that are at hand.
  Dataset(const DataSet& data, const DataSpec& spec, const Encoding& encoding, bool with_labels,
          Log log, std::optional<Arrays> loaded = std::nullopt);

  std::string name() const;
  bool is_resident() const { return !files_ || files_->estimated_bytes() <= most_resident_bytes; }

  /// All rows of a resident set.
  std::shared_ptr<const Examples> resident() const;
  /// Visits all rows in file order, a part at a time, until `visit` returns false.
  void each_part(FunctionRef<bool(std::shared_ptr<const Examples>)> visit) const;

  /// The first part, as a resident set.
  std::shared_ptr<const Dataset> first_rows() const;

  // For streaming.
  const RecordFiles& files() const { return *files_; }
  const Encoder& encoder() const { return encoder_; }
  std::shared_ptr<const Examples> decode(Block& block) const;

 private:
  explicit Dataset(Encoder encoder) : encoder_(std::move(encoder)) {}

  Encoder encoder_;
  Log log_;
  std::shared_ptr<const ArraySource> arrays_;
  std::unique_ptr<RecordFiles> files_;
  mutable std::mutex loading_;
  mutable std::optional<Arrays> loaded_;
  mutable std::shared_ptr<const Examples> resident_;
};

}  // namespace troupe
