#pragma once

#include <atomic>
#include <mutex>

#include "model/error.hpp"
#include "model/input/block_reader.hpp"
#include "model/input/file_list.hpp"

namespace troupe {

/// Files of CSV or TFRecord, read as blocks of rows with the wanted columns. Each is opened when
/// it is first needed. Thread-safe.
class RecordFiles {
 public:
  /// With a `list`, which must outlive it, each file has to be the one that is listed.
  RecordFiles(std::vector<std::string> paths, RecordOptions options, ColumnRequest request, Log log,
              const FileList* list = nullptr);

  const std::vector<std::string>& paths() const { return paths_; }
  /// All columns of the first file that has any.
  std::vector<std::string> columns() const;
  /// Also those that only later TFRecords have, which takes a pass over their keys.
  std::vector<std::string> all_columns() const;
  /// Whether a file is neither gzip nor TFRecord.
  bool is_plain_text(std::size_t file) const;

  BlockReader block_reader(std::size_t file) const;
  RangeReader range_reader(std::size_t file) const;

  /// Visits a block's rows, and counts them and the skipped ones. Unless bad rows may be skipped,
  /// the first throws an InputError that gives its place.
  void each_row(const Block& block, Tally& tally, FunctionRef<void(const Row&)> visit) const;

 private:
  struct File {
    std::mutex opening;
    std::optional<ByteReader> start;
    std::unique_ptr<RecordFormat> format;
    std::optional<SeekPoints> points;
  };

  File& opened(std::size_t index) const;
  void report_skip(Skip kind, const BadRow& bad, const Block& block, std::size_t at) const;

  std::vector<std::string> paths_;
  RecordOptions options_;
  ColumnRequest request_;
  Log log_;
  const FileList* list_;
  std::uint64_t seek_spacing_;
  mutable std::vector<File> files_;
  mutable std::array<std::atomic<bool>, skip_kinds> reported_{};
};

/// The blocks of all files, in order.
class AllBlocks {
 public:
  explicit AllBlocks(const RecordFiles& files) : files_(files) {}

  /// False at the end.
  bool next(Block& block);

 private:
  const RecordFiles& files_;
  std::uint32_t file_ = 0;
  std::optional<BlockReader> reader_;
};

}  // namespace troupe
