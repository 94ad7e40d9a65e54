#pragma once

#include "model/checkpoint/shard_file.hpp"

namespace troupe {

/// An open checkpoint. It cannot be pruned while this lives.
class Checkpoint {
 public:
  /// Throws CorruptCheckpoint.
  Checkpoint(Files& files, std::string folder);

  const std::string& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }

  void read_shard(std::size_t shard, FunctionRef<bool(const RecordHeader&)> wanted,
                  FunctionRef<void(const Record&)> visit) const;
  /// Checks the files' sizes and headers, and `in_full` all their numbers.
  void verify(bool in_full) const;

 private:
  Files& files_;
  std::string folder_;
  FileLock lock_;
  Manifest manifest_;
};

std::string shard_path(const std::string& folder, std::size_t shard);

/// The checkpoints of a model_dir. Only the chief changes them.
class CheckpointStore {
 public:
  CheckpointStore(Files& files, std::string model_dir)
      : files_(files), model_dir_(std::move(model_dir)) {}

  /// Oldest first.
  std::vector<std::uint64_t> steps() const;
  std::string folder(std::uint64_t step) const;

  /// Calls `use` on the newest checkpoint, and on the one before each that turns out corrupt.
  /// Returns false if there are none; throws if there are some and all are corrupt.
  bool use_newest(const Log& log, FunctionRef<void(const Checkpoint&)> use) const;

  /// The folder of the weights that a checkpoint stands for: its own, or if the job ended there
  /// with earlier ones that did better, theirs.
  std::string result_folder(const Checkpoint& checkpoint) const;

  /// A new folder, for the ps to write their shards into.
  std::string staging_folder() const;
  /// Makes a staged checkpoint the newest, at once.
  void commit(const std::string& staged, const Manifest& manifest) const;
  /// Replaces the manifest of a checkpoint whose shards still hold.
  void amend(const Manifest& manifest) const;
  /// Removes all but the newest `keep`, except that of `best_step` and those that are being read.
  void prune(int keep, std::optional<std::uint64_t> best_step = std::nullopt) const;
  /// Removes what writers that died left behind.
  void sweep() const;
  /// Renames the checkpoints from `step` on, which were found corrupt, so that they count no more.
  void set_aside_from(std::uint64_t step, const Log& log) const;

 private:
  Files& files_;
  std::string model_dir_;
};

}  // namespace troupe
