#pragma once

#include <atomic>
#include <mutex>

#include "model/error.hpp"
#include "model/input/byte_reader.hpp"
#include "model/input/record_format.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// A part of the input that one reader takes in order. It is a range of a plain CSV file, or else
/// every `phases`-th block of a file that can only be read from its start.
struct Chunk {
  std::uint32_t file = 0;
  std::uint32_t phase = 0;
  std::uint32_t phases = 1;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;  ///< 0 for a file that is read from its start.
};

/// Whole records.
struct Block {
  std::uint32_t file = 0;
  std::uint64_t offset = 0;  ///< In the unpacked file.
  std::string bytes;
};

/// Files of CSV or TFRecord, read as blocks of rows with the wanted columns. Thread-safe.
class RecordFiles {
 public:
  /// Positions in checkpoints count blocks and chunks, so this size is part of their format.
  static constexpr std::size_t block_bytes = std::size_t{512} * 1024;

  RecordFiles(const std::vector<std::string>& patterns, RecordOptions options,
              ColumnRequest request, Log log);

  const std::vector<std::string>& paths() const { return paths_; }
  /// All columns of the first file that has any.
  std::vector<std::string> columns() const;
  /// A rough size once unpacked.
  std::uint64_t estimated_bytes() const;
  /// The names and sizes of the files.
  std::string identity() const;

  /// Chunks that cover each row once, in file order, and that `readers` can share evenly.
  std::vector<Chunk> chunks(std::size_t readers) const;
  /// One chunk for each file.
  std::vector<Chunk> whole_files() const;

  class Reader {
   public:
    Reader(const RecordFiles& files, const Chunk& chunk);
    /// False at the end of the chunk.
    bool next(Block& block);

   private:
    bool next_in_order(Block& block);
    void read_range(Block& block) const;

    const RecordFiles& files_;
    Chunk chunk_;
    const RecordFormat& format_;
    std::unique_ptr<ByteReader> bytes_;
    std::string pending_;
    std::uint64_t offset_ = 0;
    std::uint64_t blocks_ = 0;
    bool ended_ = false;
  };

  /// Visits a block's rows, and returns how many were bad and skipped. Where skipping is off, the
  /// first bad row throws an InputError that gives its place.
  std::size_t each_row(Block& block, FunctionRef<void(const Row&)> visit) const;

 private:
  struct File {
    std::uint64_t bytes = 0;
    bool compressed = false;
    bool splittable = false;
    std::mutex opening;
    std::unique_ptr<RecordFormat> format;
  };

  const RecordFormat& format(std::size_t index) const;

  std::vector<std::string> paths_;
  RecordOptions options_;
  ColumnRequest request_;
  Log log_;
  mutable std::vector<File> files_;
  mutable std::atomic<bool> reported_skip_{false};
};

}  // namespace troupe
