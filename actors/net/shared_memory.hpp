#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kernels/buffer.hpp"

namespace troupe {

/// How another process on this host finds a pool's memory.
struct MemoryOffer {
  std::uint64_t pid;
  std::uint64_t descriptor;
  std::uint64_t bytes;
  std::uint64_t token_offset;  ///< Where the token is, which tells the right file from any other.
  std::uint64_t token;
};

/// Lets tensors between the processes of one host stay where they are: the sender lends its buffer,
/// and the receiver maps it read-only. Thread-safe.
class SharedMemory {
 public:
  SharedMemory(BufferPool& pool, std::uint64_t token);

  /// Nothing if the pool cannot be shared.
  std::optional<MemoryOffer> offer() const;
  std::optional<std::size_t> offset_of(const Buffer& buffer) const {
    return pool_.offset_of(buffer);
  }

  /// Empty if the peer is in another container or runs as another user.
  Buffer map(const MemoryOffer& offer);

  /// Takes buffers whose loan was cut off. The peer may still be reading them, so they are reused
  /// only once its process has ended.
  void strand(std::uint64_t pid, std::vector<Buffer> buffers);

 private:
  BufferPool& pool_;
  Buffer token_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::weak_ptr<void>> mappings_;  // By token.
  std::multimap<std::uint64_t, std::vector<Buffer>> stranded_;
};

}  // namespace troupe
