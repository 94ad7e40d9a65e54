#pragma once

#include <memory>
#include <vector>

#include "model/input/cell.hpp"

namespace troupe {

struct RecordOptions;

/// The most that one record may take.
constexpr std::size_t most_record_bytes = std::size_t{64} << 20U;

/// The layout of one file of records, as learned from its start. Thread-safe.
class RecordFormat {
 public:
  /// Receives the faults of a block, each with its record's offset in the block.
  using OnBadRow = FunctionRef<void(const BadRow&, std::size_t)>;

  virtual ~RecordFormat() = default;

  /// The names of all the file's columns.
  virtual std::vector<std::string> columns() const = 0;
  /// Where the first record starts.
  virtual std::size_t first_record() const { return 0; }
  /// How much of `bytes`, which starts with a record, is whole records.
  virtual std::size_t whole_records(std::string_view bytes) const = 0;

  /// Where a record starts in bytes taken from anywhere; npos if they or the format cannot tell.
  virtual std::size_t next_record(std::string_view /*bytes*/) const {
    return std::string_view::npos;
  }

  /// Visits the records of a block, which it may rewrite. A BadRow from `visit` goes to `on_bad`.
  virtual void parse(std::string& block, FunctionRef<void(const Row&)> visit,
                     OnBadRow on_bad) const = 0;

  /// "file:12, column 3 (age)", for the record at `offset` in the unpacked file.
  virtual std::string locate(std::uint64_t offset, std::optional<std::size_t> column) const = 0;
};

/// What a reader wants of each file.
struct ColumnRequest {
  std::vector<std::string> wanted;
  std::vector<std::string>
      labels;  ///< A file with no header may lack these unless they are wanted.
};

bool is_tfrecord(std::string_view head);

/// `head` is the start of the unpacked file, and `is_whole` says that there is no more. Both throw
/// an InputError if a wanted column is missing.
std::unique_ptr<RecordFormat> open_csv(const std::string& path, std::string_view head,
                                       bool is_whole, const RecordOptions& options,
                                       const ColumnRequest& request);
std::unique_ptr<RecordFormat> open_tfrecord(const std::string& path, std::string_view head,
                                            const ColumnRequest& request);

}  // namespace troupe
