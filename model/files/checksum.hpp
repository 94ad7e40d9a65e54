#pragma once

#include <cstdint>
#include <string_view>

namespace troupe {

/// CRC-32C, continued from that of the bytes before.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t before = 0);

/// The form of a CRC-32C that TensorFlow's files hold.
constexpr std::uint32_t masked_crc(std::uint32_t crc) {
  return ((crc >> 15U) | (crc << 17U)) + 0xa282ead8U;
}

}  // namespace troupe
