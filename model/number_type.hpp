#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace troupe {

/// How another program stored its numbers.
struct NumberType {
  enum class Kind : std::uint8_t { real, brain_float, integer, natural, boolean };

  Kind kind;
  std::size_t bytes;
  bool big_endian = false;

  /// From a name such as "<f4".
  static std::optional<NumberType> from_numpy(std::string_view name);

  void to_floats(std::string_view stored, float* out) const;
};

/// Rounds to the nearest bfloat16.
void to_brain_floats(std::span<const float> values, std::uint16_t* out);

}  // namespace troupe
