#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/files/files.hpp"

namespace troupe {

/// The files that the paths and globs name, each glob's sorted. Throws if one names nothing.
std::vector<std::string> expand_patterns(const std::vector<std::string>& patterns);

/// Throws an InputError if the file cannot be read.
std::unique_ptr<ReadFile> open_data_file(const std::string& path);

/// A data file's bytes from the start, unpacked if it is gzip.
class ByteReader {
 public:
  explicit ByteReader(std::string path);
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader();

  bool is_compressed() const { return inflater_ != nullptr; }
  std::uint64_t stored_bytes() const { return file_->size(); }

  /// Fills `into` unless the file ends first, and returns the bytes read.
  std::size_t read(std::span<char> into);
  /// Appends up to `count` bytes, and returns whether there were that many.
  bool append_to(std::string& text, std::size_t count);

 private:
  struct Inflater;
  std::size_t inflate(std::span<char> into);

  std::string path_;
  std::unique_ptr<ReadFile> file_;
  std::uint64_t offset_ = 0;
  std::unique_ptr<Inflater> inflater_;
};

}  // namespace troupe
