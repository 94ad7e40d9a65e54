#pragma once

#include <memory>
#include <vector>

#include "model/input/cell.hpp"
#include "model/input/record_options.hpp"
#include "model/input/tally.hpp"

namespace troupe {

/// The most that one record may take.
constexpr std::size_t max_record_bytes = std::size_t{64} << 20U;

/// Whole records of one file.
struct Block {
  std::uint32_t file = 0;
  std::uint64_t offset = 0;  ///< In the unpacked file.
  std::string bytes;
  bool ends_file = false;
};

/// The layout of one file of records, as learned from its start. Thread-safe.
class RecordFormat {
 public:
  /// Receives each record that gives no row, with its offset in the block. Only a bad one has a
  /// fault.
  using OnSkip = FunctionRef<void(Skip, const BadRow&, std::size_t)>;

  virtual ~RecordFormat() = default;

  /// The names of all the file's columns.
  virtual std::vector<std::string> columns() const = 0;
  /// Where a record may leave columns out: those of the whole file, which is read for them.
  virtual std::vector<std::string> sparse_columns() const { return {}; }
  /// Where the first record starts.
  virtual std::size_t first_record() const { return 0; }
  /// How much of `bytes`, which starts with a record, is whole records.
  virtual std::size_t whole_records(std::string_view bytes) const = 0;
  /// Where a record starts after the first of some bytes from anywhere; npos if they do not tell.
  virtual std::size_t next_record(std::string_view bytes) const = 0;

  /// Visits the records of a block. A BadRow from `visit` goes to `on_skip`.
  virtual void parse(const Block& block, FunctionRef<void(const Row&)> visit,
                     OnSkip on_skip) const = 0;

  /// The order that the dates of a wanted column prove. The first call may read the whole file.
  virtual DateOrder date_order(std::size_t /*column*/) const { return DateOrder::unknown; }

  /// "file:12: column 3 (age)", for the record at `offset` in the unpacked file.
  virtual std::string locate(std::uint64_t offset, std::optional<std::size_t> column) const = 0;

  /// Visits the file's records from the start, a block at a time, until `visit` returns false.
  void each_block(const std::string& path, FunctionRef<bool(const Block&)> visit) const;
};

/// What a reader wants of each file.
struct ColumnRequest {
  std::vector<std::string> wanted;
  /// A file with no header may lack these unless they are wanted.
  std::vector<std::string> labels;
  /// The places in `wanted` of the cells that keep the spaces around them.
  std::vector<std::size_t> untrimmed;
  /// Whether a row of empty cells is a row, as it is where each needs a prediction.
  bool wants_empty_rows = false;
  /// Whether a column that `wanted` leaves out would have been used, had it been known.
  bool wants_all = false;
  /// Values of the model that a row of totals might be titled with, such as the brand Total.
  std::vector<std::string> values_like_totals;
};

/// Learns a file's layout from its start. Throws an InputError if it is of no format that Troupe
/// reads, or if a wanted column is missing.
std::unique_ptr<RecordFormat> open_records(const std::string& path, const RecordOptions& options,
                                           const ColumnRequest& request);

/// Whether a sound TFRecord starts anywhere in the bytes, as it does after a damaged first one.
bool has_tfrecords(std::string_view head);

// The formats. `head` is the start of the unpacked file, and `is_whole` says that there is no more.
std::unique_ptr<RecordFormat> open_csv(const std::string& path, std::string_view head,
                                       bool is_whole, const RecordOptions& options,
                                       const ColumnRequest& request);
std::unique_ptr<RecordFormat> open_tfrecord(const std::string& path, std::string_view head,
                                            const ColumnRequest& request);

}  // namespace troupe
