#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/function_ref.hpp"

namespace troupe {

class ReadFile {
 public:
  virtual ~ReadFile() = default;
  virtual std::uint64_t size() const = 0;
  /// Fills `into` unless the file ends first, and returns the bytes read. Thread-safe.
  virtual std::size_t read_at(std::uint64_t offset, std::span<char> into) const = 0;
};

class WriteFile {
 public:
  virtual ~WriteFile() = default;
  virtual void append(std::string_view bytes) = 0;
  /// What was appended survives a crash once this returns.
  virtual void sync() = 0;
};

/// Held for as long as it lives, or its process does.
using FileLock = std::shared_ptr<void>;

/// The file system under a model_dir; the simulator supplies one that fails on demand. Thread-safe.
/// A call that fails throws a Failure that names the path and the cause.
class Files {
 public:
  enum class Access : std::uint8_t { usual, owner_only };
  enum class Sharing : std::uint8_t { shared, exclusive };

  virtual ~Files() = default;

  /// Null if there is no such file.
  virtual std::unique_ptr<ReadFile> open(const std::string& path) = 0;
  /// Replaces any file at `path`, and makes the folders above it.
  virtual std::unique_ptr<WriteFile> create(const std::string& path, Access access) = 0;
  /// Atomic. Replaces a file, but no folder that has something in it.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Like rename, unless `to` exists: then it removes `from` and returns false.
  virtual bool rename_if_absent(const std::string& from, const std::string& to) = 0;
  /// Makes the names in a folder survive a crash.
  virtual void sync_folder(const std::string& path) = 0;
  /// Removes a file or a whole folder, if it is there.
  virtual void remove(const std::string& path) = 0;
  /// The names in a folder, sorted; none if there is no such folder.
  virtual std::vector<std::string> list(const std::string& path) = 0;
  /// Null if someone holds a lock that conflicts. An exclusive lock makes a missing file.
  virtual FileLock try_lock(const std::string& path, Sharing sharing) = 0;
  /// A word that no other writer will use in a temporary name.
  virtual std::string unique_word() = 0;

  std::optional<std::string> read_all(const std::string& path);
  /// Readers see the old text or the new, never a part. `durable` also waits for the disk.
  void replace(const std::string& path, bool durable, FunctionRef<void(WriteFile&)> write);
  void replace(const std::string& path, std::string_view text, bool durable) {
    replace(path, durable, [&](WriteFile& file) { file.append(text); });
  }
};

/// The machine's own file system.
Files& disk();

template <class T>
std::string_view bytes_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::span<char> writable_bytes_of(std::span<T> values) {
  return {reinterpret_cast<char*>(values.data()), values.size_bytes()};
}

}  // namespace troupe
