#include "actors/net/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <kj/io.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace troupe {

SharedMemory::SharedMemory(BufferPool& pool, std::uint64_t token)
    : pool_(pool), token_(pool.take(sizeof token)) {
  token_.as<std::uint64_t>()[0] = token;
}

std::optional<MemoryOffer> SharedMemory::offer() const {
  const auto region = pool_.region();
  const auto offset = pool_.offset_of(token_);
  if (!region || !offset) return std::nullopt;
  return MemoryOffer{static_cast<std::uint64_t>(getpid()),
                     static_cast<std::uint64_t>(region->descriptor), region->bytes, *offset,
                     token_.as<std::uint64_t>()[0]};
}

Buffer SharedMemory::map(const MemoryOffer& offer) {
  const std::lock_guard lock(mutex_);
  std::erase_if(mappings_, [](const auto& entry) { return entry.second.expired(); });
  const std::string path = fmt::format("/proc/{}/fd/{}", offer.pid, offer.descriptor);
  std::error_code error;
  if (!std::filesystem::read_symlink(path, error).string().starts_with("/memfd:troupe")) return {};
  const kj::AutoCloseFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  std::uint64_t token = 0;
  if (file.get() < 0 || fstat(file, &status) != 0 ||
      static_cast<std::uint64_t>(status.st_size) != offer.bytes ||
      pread(file, &token, sizeof token, static_cast<off_t>(offer.token_offset)) != sizeof token ||
      token != offer.token) {
    return {};
  }
  std::shared_ptr<void> mapping = mappings_[token].lock();
  if (!mapping) {
    void* base = mmap(nullptr, offer.bytes, PROT_READ, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (base == MAP_FAILED) return {};
    mapping.reset(base, [bytes = offer.bytes](void* region) { munmap(region, bytes); });
    mappings_[token] = mapping;
  }
  return {mapping, mapping.get(), offer.bytes};
}

void SharedMemory::strand(std::uint64_t pid, std::vector<Buffer> buffers) {
  const std::lock_guard lock(mutex_);
  if (!buffers.empty()) stranded_.emplace(pid, std::move(buffers));
  std::erase_if(stranded_, [](const auto& entry) {
    return access(fmt::format("/proc/{}", entry.first).c_str(), F_OK) != 0;
  });
}

}  // namespace troupe
