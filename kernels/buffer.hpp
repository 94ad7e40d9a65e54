#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace troupe {

constexpr std::size_t cache_line_bytes = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Shared ownership of a run of bytes, on the host or on a device. Copies are cheap and alias.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<const void> owner, void* data, std::size_t bytes)
      : owner_(std::move(owner)), data_(static_cast<std::byte*>(data)), bytes_(bytes) {}

  /// Fresh zeroed pages, which take memory only once touched. Large ones ask for huge pages.
  static Buffer zeroed(std::size_t bytes);

  std::byte* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  bool empty() const { return bytes_ == 0; }
  float* floats() const { return as<float>().data(); }
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data_), bytes_ / sizeof(T)};
  }
  Buffer slice(std::size_t offset, std::size_t bytes) const {
    return {owner_, data_ + offset, bytes};
  }
  Buffer float_slice(std::size_t first, std::size_t count) const {
    return slice(first * sizeof(float), count * sizeof(float));
  }
  /// True if nobody else can see these bytes, so that they may be changed in place.
  bool is_sole_owner() const;

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

/// Recycles cache-line aligned host buffers, so that a step meets no page fault. Thread-safe;
/// buffers may outlive the pool.
class BufferPool {
 public:
  /// Page-locks a region for as long as the returned handle lives.
  using Pinner = std::function<std::shared_ptr<void>(void* data, std::size_t bytes)>;

  /// Where a pool's memory is, for another process of the same user to map.
  struct Region {
    int descriptor;
    std::size_t bytes;
  };

  /// A `shareable` pool takes its memory from a file in memory, if the system allows.
  explicit BufferPool(bool shareable = false);

  std::optional<Region> region() const;
  /// Of bytes that lie in the region.
  std::optional<std::size_t> offset_of(const Buffer& buffer) const;

  /// The contents are unspecified. The memory runs on to a whole number of cache lines.
  Buffer take(std::size_t bytes);
  Buffer take_floats(std::size_t count) { return take(count * sizeof(float)); }
  /// Pins all present and future buffers, so that a GPU copies them without staging.
  void pin_with(Pinner pinner);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace troupe
