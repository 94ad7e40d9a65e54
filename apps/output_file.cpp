#include "apps/output_file.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>

#include "model/error.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;  // As in Linux.
constexpr const char* acl_attribute = "system.posix_acl_access";

std::string last_error() { return std::generic_category().message(errno); }

class OpenFile final : public WriteFile {
 public:
  /// Takes what `open` or `dup` returned, and throws if that failed.
  OpenFile(int descriptor, const std::string& name) : descriptor_(descriptor), name_(name) {
    if (descriptor_ < 0) fail();
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() override { close(descriptor_); }

  void append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail();
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  void sync() override {
    const int result = fdatasync(descriptor_);
    if (result != 0 && errno != EINVAL) fail();
  }

  void set_owner(const struct stat& like) {
    struct stat own {};
    fstat(descriptor_, &own);
    // Some file systems refuse every change of owner, even one that changes nothing.
    if (own.st_uid == like.st_uid && own.st_gid == like.st_gid) return;
    const int result = fchown(descriptor_, like.st_uid, like.st_gid);
    if (result == 0) return;
    throw InputError("{}: a new file cannot keep its owner and group ({}); remove it first", name_,
                     last_error());
  }

  /// Copies the mode and the access control list, which may deny what the mode alone would allow.
  void set_permissions(const std::string& path, const struct stat& like) {
    std::string acl(XATTR_SIZE_MAX, '\0');
    const ssize_t acl_bytes = getxattr(path.c_str(), acl_attribute, acl.data(), acl.size());
    if (acl_bytes > 0) {
      const int result = fsetxattr(descriptor_, acl_attribute, acl.data(), acl_bytes, 0);
      if (result != 0) fail();
    } else {
      fremovexattr(descriptor_, acl_attribute);  // It may have inherited one from its folder.
    }
    const int result = fchmod(descriptor_, like.st_mode & ALLPERMS);
    // Mounted object stores have no modes.
    if (result != 0 && errno != ENOTSUP && errno != ENOSYS && errno != EPERM) fail();
  }

 private:
  [[noreturn]] void fail() const { throw Failure("{}: cannot write: {}", name_, last_error()); }

  int descriptor_;
  const std::string& name_;
};

/// Follows symbolic links. Nothing if there is no such file.
std::optional<struct stat> status_of(const std::string& path) {
  struct stat status {};
  const int result = stat(path.c_str(), &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// 1 for /proc/self/fd/1 or /dev/fd/1.
std::optional<int> own_descriptor(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(folder_of(path), "/proc/self/fd", ignored)) return std::nullopt;
  const std::string digits = path.filename();
  int number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

/// Unlike fs::canonical, this reaches a target that does not exist yet. It stops at a descriptor,
/// whose holder would not see a file that was renamed over the one behind it.
fs::path follow_links(fs::path path, const std::string& name) {
  std::error_code ignored;
  for (int links = 0; links <= max_links; ++links) {
    if (own_descriptor(path) || !fs::is_symlink(path, ignored)) return path;
    path = folder_of(path) / fs::read_symlink(path);
  }
  throw InputError("{}: its symbolic links form a loop; mend them, or give another path", name);
}

}  // namespace

OutputFile::OutputFile(const std::string& flag, const std::string& path)
    : name_(flag + " " + path),
      target_(follow_links(path, name_)),
      descriptor_(own_descriptor(target_)) {
  if (descriptor_) {
    require_writable_descriptor();
  } else {
    require_writable_path();
  }
}

void OutputFile::require_writable_descriptor() const {
  const int flags = fcntl(*descriptor_, F_GETFL);
  if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) return;
  throw InputError("{} is not open for writing; give another path", name_);
}

void OutputFile::require_writable_path() const {
  const auto status = status_of(target_);
  if (!status && errno != ENOENT) {
    throw InputError("{} cannot be written: {}; give another path", name_, last_error());
  }
  const fs::path file_name = fs::path(target_).filename();
  const bool names_folder = file_name.empty() || file_name == "." || file_name == "..";
  if (names_folder || (status && S_ISDIR(status->st_mode))) {
    throw InputError("{} is a folder; give the name of a file in it", name_);
  }
  if (status) {
    // The mode counts for root too, whom the system lets write anything.
    const bool has_write_bit = (status->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) != 0;
    if (!has_write_bit || eaccess(target_.c_str(), W_OK) != 0) {
      throw InputError("{} is read-only; make it writable, or give another path", name_);
    }
    if (!S_ISREG(status->st_mode)) return;
  }
  fs::path folder = folder_of(target_);
  for (; !fs::exists(folder) && folder != "."; folder = folder_of(folder)) {
    // Making the folder in missing/../data.csv would lead to a file that no check has seen.
    if (folder.filename() != "..") continue;
    throw InputError("{} leads out of a folder that does not exist; give a direct path", name_);
  }
  if (eaccess(folder.c_str(), W_OK | X_OK) != 0) {
    throw InputError("{}: no file can be made in {}: {}; give another path", name_, folder.string(),
                     last_error());
  }
}

void OutputFile::write(FunctionRef<void(WriteFile&)> fill) const {
  const auto status = status_of(target_);
  const bool is_special = status && !S_ISREG(status->st_mode);
  if (descriptor_ || is_special) {
    stream(fill);
  } else {
    replace(fill);
  }
}

void OutputFile::stream(FunctionRef<void(WriteFile&)> fill) const {
  // A duplicate shares the descriptor's position, so that `>>` appends.
  const int descriptor = descriptor_ ? fcntl(*descriptor_, F_DUPFD_CLOEXEC, 0)
                                     : open(target_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  OpenFile file(descriptor, name_);
  fill(file);
}

void OutputFile::replace(FunctionRef<void(WriteFile&)> fill) const {
  const fs::path folder = folder_of(target_);
  fs::create_directories(folder);
  const std::string temporary = folder / (".troupe-" + disk().unique_word());
  const auto old = status_of(target_);
  // A replacement is private until it has the old file's permissions.
  const mode_t mode = old ? (old->st_mode & (S_IRUSR | S_IWUSR)) : DEFFILEMODE;
  OpenFile file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), name_);
  try {
    if (old) file.set_owner(*old);
    fill(file);
    if (old) file.set_permissions(target_, *old);
    file.sync();
    disk().rename(temporary, target_);
  } catch (...) {
    disk().remove(temporary);
    throw;
  }
}

}  // namespace troupe
