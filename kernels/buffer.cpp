#include "kernels/buffer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

namespace troupe {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// Four sizes per power of two: at most a quarter is wasted, and varying sizes still recycle.
std::size_t size_class(std::size_t bytes) {
  return round_up(std::max(bytes, cache_line_bytes),
                  std::max(cache_line_bytes, std::bit_floor(bytes) / 4));
}

}  // namespace

Buffer Buffer::zeroed(std::size_t bytes) {
  if (bytes == 0) return {};
  const bool huge = bytes >= huge_page_bytes;
  const std::size_t mapped = bytes + (huge ? huge_page_bytes : 0);
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> owner(base, [mapped](void* region) { munmap(region, mapped); });
  if (huge) {
    std::size_t room = mapped;
    std::align(huge_page_bytes, bytes, base, room);
    madvise(base, bytes, MADV_HUGEPAGE);
  }
  return {std::move(owner), base, bytes};
}

bool Buffer::is_sole_owner() const {
  // Taking a reference orders this thread after the last reader's release; use_count alone would
  // not.
  return owner_.use_count() == 1 && std::shared_ptr<const void>(owner_).use_count() == 2;
}

struct BufferPool::State {
  struct Slab {
    Buffer memory;
    std::shared_ptr<void> pin;
  };

  /// The file is as large as the machine's memory, and takes only the pages that are used.
  void open_region() {
    const int file = memfd_create("troupe", MFD_CLOEXEC);
    if (file < 0) return;
    const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    rlimit file_limit{};
    getrlimit(RLIMIT_FSIZE, &file_limit);
    void* base =
        file_limit.rlim_cur >= bytes && ftruncate(file, static_cast<off_t>(bytes)) == 0
            ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0)
            : MAP_FAILED;
    if (base == MAP_FAILED) {
      close(file);
      return;
    }
    madvise(base, bytes, MADV_HUGEPAGE);
    descriptor = file;
    const auto release = [file, bytes](void* mapping) {
      munmap(mapping, bytes);
      close(file);
    };
    region = {std::shared_ptr<void>(base, release), base, bytes};
  }

  std::byte* add_slab(std::size_t bytes) {
    const bool in_region = region_used + bytes <= region.bytes();
    Slab slab{in_region ? region.slice(region_used, bytes) : Buffer::zeroed(bytes), nullptr};
    if (in_region) region_used += round_up(bytes, huge_page_bytes);
    if (pinner) slab.pin = pinner(slab.memory.data(), bytes);
    return slabs.emplace_back(std::move(slab)).memory.data();
  }

  std::byte* carve(std::size_t bytes) {
    if (bytes >= huge_page_bytes) return add_slab(bytes);
    if (unused.size() < bytes) unused = {add_slab(huge_page_bytes), huge_page_bytes};
    std::byte* block = unused.data();
    unused = unused.subspan(bytes);
    return block;
  }

  int descriptor = -1;
  Buffer region;
  std::size_t region_used = 0;
  std::mutex mutex;
  Pinner pinner;
  std::vector<Slab> slabs;
  std::span<std::byte> unused;
  std::unordered_map<std::size_t, std::vector<std::byte*>> free_by_size;
};

BufferPool::BufferPool(bool shareable) : state_(std::make_shared<State>()) {
  if (shareable) state_->open_region();
}

std::optional<BufferPool::Region> BufferPool::region() const {
  if (state_->region.empty()) return std::nullopt;
  return Region{state_->descriptor, state_->region.bytes()};
}

std::optional<std::size_t> BufferPool::offset_of(const Buffer& buffer) const {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(buffer.data()) -
                             reinterpret_cast<std::uintptr_t>(state_->region.data());
  return offset < state_->region.bytes() ? std::optional(offset) : std::nullopt;
}

Buffer BufferPool::take(std::size_t bytes) {
  if (bytes == 0) return {};
  const std::size_t size = size_class(bytes);
  std::unique_lock lock(state_->mutex);
  auto& free = state_->free_by_size[size];
  if (free.empty()) free.push_back(state_->carve(size));
  std::byte* block = free.back();
  free.pop_back();
  lock.unlock();
  auto give_back = [state = state_, &free](std::byte* returned) {
    const std::lock_guard guard(state->mutex);
    free.push_back(returned);
  };
  return {std::shared_ptr<std::byte>(block, std::move(give_back)), block, bytes};
}

void BufferPool::pin_with(Pinner pinner) {
  const std::lock_guard lock(state_->mutex);
  if (state_->pinner) return;
  state_->pinner = std::move(pinner);
  for (auto& slab : state_->slabs)
    slab.pin = state_->pinner(slab.memory.data(), slab.memory.bytes());
}

}  // namespace troupe
