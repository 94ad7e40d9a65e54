#pragma once

// TFRecord framing, which data files and event files share: a 64-bit length and its masked
// checksum, then the payload and its own.

#include <cstring>
#include <optional>
#include <string>

#include "model/files/checksum.hpp"

namespace troupe::record_frame {

constexpr std::size_t header_bytes = 12;
constexpr std::size_t footer_bytes = 4;

/// Whether the last four bytes are the checksum of the rest.
inline bool is_intact(std::string_view checked) {
  std::uint32_t stored = 0;
  std::memcpy(&stored, &checked[checked.size() - 4], 4);
  return stored == masked_crc(crc32c(checked.substr(0, checked.size() - 4)));
}

/// The payload's length, if `bytes` starts with a sound header.
inline std::optional<std::uint64_t> payload_bytes(std::string_view bytes) {
  if (bytes.size() < header_bytes || !is_intact(bytes.substr(0, header_bytes))) return std::nullopt;
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

inline std::string wrap(std::string_view payload) {
  const std::uint64_t length = payload.size();
  std::string frame;
  for (const std::string_view part :
       {{reinterpret_cast<const char*>(&length), sizeof length}, payload}) {
    const std::uint32_t crc = masked_crc(crc32c(part));
    frame.append(part).append(reinterpret_cast<const char*>(&crc), sizeof crc);
  }
  return frame;
}

}  // namespace troupe::record_frame
