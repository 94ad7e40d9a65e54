#pragma once

// Two ways to cut a file into blocks of whole records: in order, or at given places.

#include <map>
#include <mutex>

#include "model/input/byte_reader.hpp"
#include "model/input/record_format.hpp"

namespace troupe {

/// Positions in checkpoints count blocks, so this size is part of their format.
constexpr std::size_t block_bytes = std::size_t{512} * 1024;

/// How much longer than it states a gzip file may turn out to be. The excess has to fit in memory.
constexpr std::size_t max_excess_bytes = std::size_t{128} << 20U;
[[noreturn]] void fail_longer_than_stated(const std::string& path);

/// Reads a file from its start.
class BlockReader {
 public:
  /// `start` is at the file's first byte. The format must outlive it.
  BlockReader(const ByteReader& start, const RecordFormat& format);

  /// False at the end of the file.
  bool next(Block& block);

 private:
  const RecordFormat& format_;
  ByteReader bytes_;
  std::string pending_;
  std::uint64_t offset_;
  bool ended_ = false;
};

/// The places from which a file can be read on. A gzip file can only be unpacked from its start,
/// so this keeps the state of unpacking at each multiple of `spacing` that is passed. Thread-safe.
class SeekPoints {
 public:
  SeekPoints(const ByteReader& start, std::uint64_t spacing);

  ByteReader reader_at(std::uint64_t position);

 private:
  std::uint64_t spacing_;
  std::mutex mutex_;
  std::map<std::uint64_t, ByteReader> points_;
};

/// Reads the records that start within given ranges of a file. It is quickest where each range
/// follows the one before.
class RangeReader {
 public:
  /// Both must outlive it.
  RangeReader(SeekPoints& points, const RecordFormat& format) : points_(points), format_(format) {}

  /// Ranges that meet share no record, and leave none out. With no `end`, it reads all the rest.
  void read(std::uint64_t begin, std::optional<std::uint64_t> end, Block& block);

 private:
  void move_to(std::uint64_t offset);
  /// So many bytes from an offset, or fewer at the file's end. Valid until the next call.
  std::string_view view(std::uint64_t offset, std::size_t count);
  std::uint64_t first_record_from(std::uint64_t offset);
  std::uint64_t end_of_file();

  SeekPoints& points_;
  const RecordFormat& format_;
  std::optional<ByteReader> bytes_;
  std::string held_;  // The bytes just before the reader's position.
  bool ended_ = false;
};

}  // namespace troupe
