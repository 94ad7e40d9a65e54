#include "actors/sim/memory_files.hpp"

#include <set>

#include "model/error.hpp"

namespace troupe {

class MemoryFiles::Handle final : public ReadFile, public WriteFile {
 public:
  Handle(const MemoryFiles& files, std::string path, std::shared_ptr<Content> content)
      : files_(files), path_(std::move(path)), content_(std::move(content)) {}

  std::uint64_t size() const override { return content_->bytes.size(); }
  std::size_t read_at(std::uint64_t offset, std::span<char> into) const override {
    return offset < size() ? content_->bytes.copy(into.data(), into.size(), offset) : 0;
  }
  void append(std::string_view bytes) override {
    files_.change(path_);
    content_->bytes += bytes;
  }
  void sync() override {
    files_.change(path_);
    content_->synced = size();
  }

 private:
  const MemoryFiles& files_;
  std::string path_;
  std::shared_ptr<Content> content_;
};

void MemoryFiles::change(const std::string& path) const {
  if (!is_inside(path))
    throw Failure("cannot write {}: a simulation writes only in model_dir", path);
  if (before_change) before_change(path);
}

void MemoryFiles::drop_unsynced() {
  for (const auto& entry : files_) entry.second->bytes.resize(entry.second->synced);
}

void MemoryFiles::flip_bit(const std::string& path, std::uint64_t bit) {
  std::string& bytes = files_.at(path)->bytes;
  if (bytes.empty()) return;
  char& byte = bytes[bit / 8 % bytes.size()];
  byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << (bit % 8)));
}

std::vector<std::string> MemoryFiles::files_at(const std::string& path) const {
  if (files_.contains(path)) return {path};
  std::vector<std::string> found;
  const std::string prefix = path + "/";
  for (auto file = files_.lower_bound(prefix);
       file != files_.end() && file->first.starts_with(prefix); ++file)
    found.push_back(file->first);
  return found;
}

std::unique_ptr<ReadFile> MemoryFiles::open(const std::string& path) {
  if (!is_inside(path)) return disk().open(path);
  return files_.contains(path) ? std::make_unique<Handle>(*this, path, files_[path]) : nullptr;
}

std::unique_ptr<WriteFile> MemoryFiles::create(const std::string& path, Access /*access*/) {
  change(path);
  return std::make_unique<Handle>(*this, path, files_[path] = std::make_shared<Content>());
}

void MemoryFiles::rename(const std::string& from, const std::string& to) {
  change(to);
  const auto moved = files_at(from);
  if (moved.empty()) throw Failure("cannot write {}: No such file or directory", to);
  if (!files_.contains(to) && !files_at(to).empty())
    throw Failure("cannot write {}: Directory not empty", to);
  for (const std::string& path : moved)
    files_[to + path.substr(from.size())] = std::move(files_.extract(path).mapped());
}

bool MemoryFiles::rename_if_absent(const std::string& from, const std::string& to) {
  const bool is_absent = files_at(to).empty();
  is_absent ? rename(from, to) : remove(from);
  return is_absent;
}

void MemoryFiles::remove(const std::string& path) {
  change(folder_);  // It needs no room.
  for (const std::string& file : files_at(path)) files_.erase(file);
}

std::vector<std::string> MemoryFiles::list(const std::string& path) {
  if (!is_inside(path)) return disk().list(path);
  std::set<std::string> names;
  const std::size_t first = path.size() + 1;
  for (const std::string& file : files_at(path)) {
    if (file != path) names.insert(file.substr(first, file.find('/', first) - first));
  }
  return {names.begin(), names.end()};
}

FileLock MemoryFiles::try_lock(const std::string& path, Sharing sharing) {
  const bool exclusive = sharing == Sharing::exclusive;
  if (!is_inside(path)) return disk().try_lock(path, Sharing::shared);
  if (!files_.contains(path)) {
    if (!exclusive) return std::make_shared<Content>();
    files_[path] = std::make_shared<Content>();
  }
  const auto content = files_[path];
  if (content->has_writer || (exclusive && content->readers > 0)) return nullptr;
  exclusive ? void(content->has_writer = true) : void(++content->readers);
  return {content.get(), [content, exclusive](void*) {
            exclusive ? void(content->has_writer = false) : void(--content->readers);
          }};
}

}  // namespace troupe
