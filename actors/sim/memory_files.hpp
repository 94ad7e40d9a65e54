#pragma once

#include <functional>
#include <map>

#include "model/files/files.hpp"

namespace troupe {

/// One folder held in memory, for one thread. Outside it, the real disk is read and never written.
class MemoryFiles final : public Files {
 public:
  explicit MemoryFiles(std::string folder) : folder_(std::move(folder)) {}

  /// Called before each change, which it may prevent by throwing.
  std::function<void(const std::string& path)> before_change;

  /// Loses the bytes that were never synced, as a power cut would.
  void drop_unsynced();
  void flip_bit(const std::string& path, std::uint64_t bit);

  std::unique_ptr<ReadFile> open(const std::string& path) override;
  std::unique_ptr<WriteFile> create(const std::string& path, Access access) override;
  void rename(const std::string& from, const std::string& to) override;
  bool rename_if_absent(const std::string& from, const std::string& to) override;
  void sync_folder(const std::string& path) override { change(path); }
  void remove(const std::string& path) override;
  std::vector<std::string> list(const std::string& path) override;
  FileLock try_lock(const std::string& path, Sharing sharing) override;
  std::string unique_word() override { return std::to_string(++words_); }

 private:
  struct Content {
    std::string bytes;
    std::size_t synced = 0;
    int readers = 0;
    bool has_writer = false;
  };
  class Handle;

  void change(const std::string& path) const;
  bool is_inside(const std::string& path) const { return (path + "/").starts_with(folder_ + "/"); }
  /// The path itself if it is a file, or else the files under it.
  std::vector<std::string> files_at(const std::string& path) const;

  std::string folder_;
  std::map<std::string, std::shared_ptr<Content>> files_;
  std::uint64_t words_ = 0;
};

}  // namespace troupe
