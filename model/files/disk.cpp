#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "model/error.hpp"
#include "model/files/files.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view doing, const std::string& path, int error = errno) {
  throw Failure("cannot {} {}: {}", doing, path, std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(std::string path, int flags, mode_t mode = 0)
      : path_(std::move(path)), number_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  int number_;
};

class DiskReadFile final : public ReadFile, public Descriptor {
 public:
  explicit DiskReadFile(const std::string& name) : Descriptor(name, O_RDONLY) {}

  std::uint64_t size() const override {
    struct stat status {};
    if (fstat(number(), &status) != 0) fail("read", path());
    return status.st_size;
  }

  std::size_t read_at(std::uint64_t offset, std::span<char> into) const override {
    std::size_t done = 0;
    while (done < into.size()) {
      const ssize_t count =
          pread(number(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
      if (count == 0) break;
      if (count < 0 && errno != EINTR) fail("read", path());
      done += std::max<ssize_t>(count, 0);
    }
    return done;
  }
};

class DiskWriteFile final : public WriteFile, public Descriptor {
 public:
  DiskWriteFile(const std::string& name, mode_t mode)
      : Descriptor(name, O_WRONLY | O_CREAT | O_TRUNC, mode) {}

  void append(std::string_view bytes) override {
    const bool large = bytes.size() >= std::size_t{1} << 20U;
    while (!bytes.empty()) {
      const ssize_t count = write(number(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail("write", path());
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    // Keeps the disk busy while the rest is prepared, rather than all at once in sync.
    if (large) sync_file_range(number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  void sync() override {
    if (fdatasync(number()) != 0 && errno != EINVAL) fail("write", path());
  }
};

void make_parent(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  std::error_code error;
  if (!parent.empty()) fs::create_directories(parent, error);
  if (error) fail("make the folder", parent, error.value());
}

class Disk final : public Files {
 public:
  std::unique_ptr<ReadFile> open(const std::string& path) override {
    auto file = std::make_unique<DiskReadFile>(path);
    if (file->is_open()) return file;
    if (errno != ENOENT && errno != ENOTDIR) fail("open", path);
    return nullptr;
  }

  std::unique_ptr<WriteFile> create(const std::string& path, Access access) override {
    make_parent(path);
    auto file = std::make_unique<DiskWriteFile>(path, access == Access::owner_only ? 0600 : 0666);
    if (!file->is_open()) fail("create", path);
    return file;
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail("write", to);
  }

  bool rename_if_absent(const std::string& from, const std::string& to) override {
    const bool linked = link(from.c_str(), to.c_str()) == 0;
    if (!linked && errno != EEXIST && !fs::exists(to)) {
      rename(from, to);  // Mounted object stores have no hard links.
      return true;
    }
    remove(from);
    return linked;
  }

  void sync_folder(const std::string& path) override {
    const Descriptor folder(path, O_RDONLY | O_DIRECTORY);
    if (!folder.is_open() || (fsync(folder.number()) != 0 && errno != EINVAL)) fail("write", path);
  }

  void remove(const std::string& path) override {
    std::error_code error;
    fs::remove_all(path, error);
    if (error && fs::exists(path)) fail("remove", path, error.value());
  }

  std::vector<std::string> list(const std::string& path) override {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(path, error)) {
      names.push_back(entry.path().filename());
    }
    if (error && error.value() != ENOENT && error.value() != ENOTDIR) {
      fail("list", path, error.value());
    }
    std::ranges::sort(names);
    return names;
  }

  FileLock try_lock(const std::string& path, Sharing sharing) override {
    const bool exclusive = sharing == Sharing::exclusive;
    if (exclusive) make_parent(path);
    auto file = std::make_shared<Descriptor>(path, exclusive ? O_RDWR | O_CREAT : O_RDONLY, 0666);
    if (!file->is_open()) {
      if (errno != ENOENT) fail("lock", path);
      return file;
    }
    // Any other error is a file system with no locks, which must still work.
    const bool taken = flock(file->number(), (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0 &&
                       errno == EWOULDBLOCK;
    return taken ? nullptr : file;
  }

  std::string unique_word() override {
    std::random_device source;
    return fmt::format("{:08x}{:08x}", source(), source());
  }
};

}  // namespace

Files& disk() {
  static Disk stateless;
  return stateless;
}

}  // namespace troupe
