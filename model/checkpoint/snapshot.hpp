#pragma once

#include <deque>

#include "model/checkpoint/checkpoint.hpp"
#include "model/variables/shard.hpp"

namespace troupe {

/// A shard as it is at one step, handed out record by record while updates go on. Use it on the
/// shard's own thread; the records may go to any.
class Snapshot {
 public:
  Snapshot(Shard& shard, std::uint64_t step);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  /// About 4 MiB of records; none at the end.
  std::vector<Record> next();

 private:
  Shard& shard_;
  BufferPool pool_;
  std::deque<Record> dense_;
  std::size_t table_ = 0;
};

/// Loads a shard's share of a checkpoint, whatever the number of ps that wrote it. The checkpoint
/// must have the model's signature.
void restore(const Checkpoint& checkpoint, Shard& shard);

}  // namespace troupe
