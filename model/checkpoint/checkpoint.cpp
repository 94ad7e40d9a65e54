#include "model/checkpoint/checkpoint.hpp"

#include <algorithm>
#include <charconv>

namespace troupe {
namespace {

constexpr std::string_view prefix = "checkpoint-";
constexpr std::string_view unfinished_prefix = ".unfinished-";

}  // namespace

std::string shard_path(const std::string& folder, std::size_t shard) {
  return fmt::format("{}/shard-{}", folder, shard);
}

Checkpoint::Checkpoint(Files& files, std::string folder)
    : files_(files),
      folder_(std::move(folder)),
      lock_(files.try_lock(folder_ + "/lock", Files::Sharing::shared)) {
  const std::string path = folder_ + "/manifest";
  const auto text = lock_ ? files.read_all(path) : std::nullopt;
  if (!text) throw CorruptCheckpoint("{} is missing", path);
  manifest_ = Manifest::parse(*text, path);
}

void Checkpoint::read_shard(std::size_t shard, FunctionRef<bool(const RecordHeader&)> wanted,
                            FunctionRef<void(const Record&)> visit) const {
  const std::string path = shard_path(folder_, shard);
  const auto file = files_.open(path);
  if (!file) throw CorruptCheckpoint("{} is missing", path);
  read_shard_file(*file, path, manifest_, shard, wanted, visit);
}

void Checkpoint::verify(bool in_full) const {
  for (std::size_t shard = 0; shard < manifest_.shards.size(); ++shard) {
    read_shard(
        shard, [&](const RecordHeader&) { return in_full; }, [](const Record&) {});
  }
}

std::vector<std::uint64_t> CheckpointStore::steps() const {
  std::vector<std::uint64_t> found;
  for (const std::string& name : files_.list(model_dir_)) {
    std::uint64_t step = 0;
    if (name.starts_with(prefix))
      std::from_chars(&name[prefix.size()], name.data() + name.size(), step);
    if (name == fmt::format("{}{}", prefix, step)) found.push_back(step);
  }
  std::ranges::sort(found);
  return found;
}

std::string CheckpointStore::folder(std::uint64_t step) const {
  return fmt::format("{}/{}{}", model_dir_, prefix, step);
}

bool CheckpointStore::use_newest(const Log& log, FunctionRef<void(const Checkpoint&)> use) const {
  std::string first_fault;
  for (auto left = steps(); !left.empty();) {
    try {
      use(Checkpoint(files_, folder(left.back())));
      return true;
    } catch (const CorruptCheckpoint& fault) {
      auto present = steps();
      if (std::ranges::find(present, left.back()) == present.end()) {
        left = std::move(present);  // It was pruned before it could be opened.
        continue;
      }
      if (first_fault.empty()) first_fault = fault.what();
      left.pop_back();
      if (!left.empty())
        log(fmt::format("{}; using the checkpoint of step {}", fault.what(), left.back()));
    }
  }
  if (first_fault.empty()) return false;
  throw Failure(
      "{}, and {} has no sound checkpoint. Restore it from a copy, or use a new model_dir",
      first_fault, model_dir_);
}

std::string CheckpointStore::result_folder(const Checkpoint& checkpoint) const {
  const auto& best = checkpoint.manifest().result_step;
  if (!best) return checkpoint.folder();
  if (!files_.open(folder(*best) + "/manifest")) {
    throw Failure(
        "{} is missing, and it has the weights that the job ended with. Restore it from a copy",
        folder(*best));
  }
  return folder(*best);
}

std::string CheckpointStore::staging_folder() const {
  return fmt::format("{}/{}{}", model_dir_, unfinished_prefix, files_.unique_word());
}

void CheckpointStore::commit(const std::string& staged, const Manifest& manifest) const {
  files_.create(staged + "/lock", Files::Access::usual);
  files_.replace(staged + "/manifest", manifest.serialize(), true);
  files_.sync_folder(staged);
  files_.rename(staged, folder(manifest.step));
  files_.sync_folder(model_dir_);
}

void CheckpointStore::amend(const Manifest& manifest) const {
  files_.replace(folder(manifest.step) + "/manifest", manifest.serialize(), true);
  files_.sync_folder(folder(manifest.step));
}

void CheckpointStore::prune(int keep, std::optional<std::uint64_t> best_step) const {
  const auto all = steps();
  for (std::size_t i = 0; keep > 0 && i + keep < all.size(); ++i) {
    if (all[i] == best_step) continue;
    const FileLock lock = files_.try_lock(folder(all[i]) + "/lock", Files::Sharing::exclusive);
    if (!lock) continue;
    const std::string doomed = staging_folder();  // Nobody sees it half removed.
    files_.rename(folder(all[i]), doomed);
    files_.remove(doomed);
  }
}

void CheckpointStore::sweep() const {
  for (const std::string& name : files_.list(model_dir_)) {
    if (name.starts_with(unfinished_prefix)) files_.remove(model_dir_ + "/" + name);
  }
}

void CheckpointStore::set_aside_from(std::uint64_t step, const Log& log) const {
  for (const std::uint64_t later : steps()) {
    if (later < step) continue;
    const std::string name = fmt::format("{}.corrupt-{}", folder(later), files_.unique_word());
    files_.rename(folder(later), name);
    log(fmt::format("kept the corrupt checkpoint as {}", name));
  }
}

}  // namespace troupe
