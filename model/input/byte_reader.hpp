#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/files/files.hpp"

struct inflate_state;

namespace troupe {

/// The files that the paths and globs name, each glob's sorted. Throws if one names nothing.
std::vector<std::string> expand_patterns(const std::vector<std::string>& patterns);

/// Throws an InputError if the file cannot be read.
std::unique_ptr<ReadFile> open_data_file(const std::string& path);

/// What the file system tells of a file without reading it. The times are in nanoseconds.
struct FileStamp {
  std::uint64_t bytes = 0;
  std::int64_t modified = 0;  ///< Of its content, though a program may set it.
  std::int64_t changed = 0;   ///< Of anything about it, and only ever by the kernel.

  static FileStamp of(const std::string& path);
  bool operator==(const FileStamp&) const = default;
};

/// A data file's bytes, unpacked if it is gzip. It holds the file open only while it reads, so
/// that there can be thousands. A copy goes on from the same place.
class ByteReader {
 public:
  explicit ByteReader(std::string path);
  ByteReader(const ByteReader& other);
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader();

  const std::string& path() const { return path_; }
  bool is_compressed() const { return is_compressed_; }
  /// The file as it was when reading began.
  const FileStamp& stamp() const { return stamp_; }
  /// How far it has got among the unpacked bytes, and in the file itself.
  std::uint64_t position() const { return position_; }
  std::uint64_t stored_position() const { return stored_position_; }

  /// Fills `into` unless the file ends first, and returns the bytes read. Throws an InputError if
  /// the file has changed.
  std::size_t read(std::span<char> into);
  /// Appends up to `count` bytes, and returns whether there were that many.
  bool append_to(std::string& text, std::size_t count);
  /// Moves forward to a position, or to the end if that comes first.
  void skip_to(std::uint64_t position);

  /// Throws an InputError if the file is no longer the one that reading began on.
  void require_unchanged() const;

 private:
  std::size_t inflate(const ReadFile& file, std::span<char> into);

  std::string path_;
  FileStamp stamp_;
  std::uint64_t position_ = 0;
  std::uint64_t stored_position_ = 0;
  bool is_compressed_ = false;
  std::unique_ptr<inflate_state> inflater_;  // It is large, so it waits for the first read.
};

}  // namespace troupe
