#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/buffer.hpp"

namespace troupe {

/// Numbers 64-bit ids 0, 1, 2, ... in the order in which they are first seen. Unlike a standard map
/// it clears without freeing and lets a caller prefetch, and a step looks up thousands of ids.
class IdIndex {
 public:
  static constexpr std::uint32_t absent = 0xffffffffU;

  IdIndex() { rebuild(16); }
  IdIndex(const IdIndex&) = delete;
  IdIndex& operator=(const IdIndex&) = delete;
  IdIndex(IdIndex&&) = default;
  IdIndex& operator=(IdIndex&&) = default;
  ~IdIndex() = default;

  std::size_t size() const { return ids_.size(); }
  const std::vector<std::uint64_t>& ids() const { return ids_; }

  void prefetch(std::uint64_t id) const { __builtin_prefetch(&entries_[home(id)]); }

  std::uint32_t find(std::uint64_t id) const { return probe(id).number_plus_one - 1; }

  std::uint32_t insert(std::uint64_t id) {
    Entry& entry = probe(id);
    if (entry.number_plus_one != 0) return entry.number_plus_one - 1;
    ids_.push_back(id);
    entry = {id, static_cast<std::uint32_t>(ids_.size())};
    if (2 * ids_.size() > entries_.size()) rebuild(2 * entries_.size());
    return static_cast<std::uint32_t>(ids_.size() - 1);
  }

  void clear() {
    ids_.clear();
    std::ranges::fill(entries_, Entry{});
  }

  void reserve(std::size_t count) {
    if (2 * count > entries_.size()) rebuild(std::bit_ceil(2 * count));
  }

 private:
  struct __attribute__((packed, aligned(4))) Entry {
    std::uint64_t id;
    std::uint32_t number_plus_one;
  };

  std::size_t home(std::uint64_t id) const {
    return ((id ^ (id >> 32U)) * 0x9e3779b97f4a7c15ULL) >> shift_;
  }

  Entry& probe(std::uint64_t id) const {
    std::size_t at = home(id);
    while (entries_[at].number_plus_one != 0 && entries_[at].id != id) {
      at = (at + 1) & (entries_.size() - 1);
    }
    return entries_[at];
  }

  void rebuild(std::size_t capacity) {
    memory_ = Buffer::zeroed(capacity * sizeof(Entry));
    entries_ = memory_.as<Entry>();
    shift_ = 64 - std::countr_zero(capacity);
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      if (i + 16 < ids_.size()) prefetch(ids_[i + 16]);
      probe(ids_[i]) = {ids_[i], static_cast<std::uint32_t>(i + 1)};
    }
  }

  Buffer memory_;
  std::span<Entry> entries_;
  unsigned shift_ = 0;
  std::vector<std::uint64_t> ids_;
};

}  // namespace troupe
