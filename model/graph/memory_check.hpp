#pragma once

// Refuses a model that this process has no memory for, before the memory is asked for. Without
// that, the job would end in a failed allocation, or be killed by the kernel.

#include "model/graph/model.hpp"

namespace troupe {

/// What some part of a model is about to take.
struct MemoryNeed {
  double resident_bytes = 0;  ///< The least that it will write to.
  double mapped_bytes = 0;    ///< The address space that it may take, with its passing copies.
};

/// What this process may still take. Infinite where there is no limit.
struct MemoryRoom {
  double resident_bytes = 0;  ///< In the machine or the container, swap included.
  double mapped_bytes = 0;    ///< Under `ulimit -v` and `ulimit -d`.

  static MemoryRoom of_this_process();
};

/// For one of `ps_count` shards, whose steps are made of `replicas` batches.
MemoryNeed shard_memory_need(const Model& model, std::size_t ps_count, std::size_t replicas);

/// For training these nodes on the CPU. `engine_bytes` is their Engine::memory_bytes.
MemoryNeed segment_memory_need(const Model& model, const std::vector<NodeId>& nodes,
                               std::size_t engine_bytes);

/// Throws an InputError that names the largest variable and the widest layer if there is no room.
void require_memory(const Model& model, const MemoryNeed& need, const MemoryRoom& room);
void require_memory(const Model& model, const MemoryNeed& need);

}  // namespace troupe
