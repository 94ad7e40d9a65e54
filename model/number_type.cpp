#include "model/number_type.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace troupe {
namespace {

template <class Stored>
void convert(std::string_view stored, bool big_endian, float* out) {
  for (std::size_t i = 0; i < stored.size() / sizeof(Stored); ++i) {
    std::array<char, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), &stored[i * sizeof(Stored)], sizeof(Stored));
    if (big_endian) std::ranges::reverse(bytes);
    out[i] = static_cast<float>(std::bit_cast<Stored>(bytes));
  }
}

template <class... Stored>
void convert_by_size(const NumberType& type, std::string_view stored, float* out) {
  ((sizeof(Stored) == type.bytes ? convert<Stored>(stored, type.big_endian, out) : void()), ...);
}

}  // namespace

std::optional<NumberType> NumberType::from_numpy(std::string_view name) {
  if (name.size() != 3 || std::string_view("1248").find(name[2]) == std::string_view::npos) {
    return std::nullopt;
  }
  NumberType type{Kind::real, static_cast<std::size_t>(name[2] - '0'), name[0] == '>'};
  if (name[1] == 'i') type.kind = Kind::integer;
  if (name[1] == 'u') type.kind = Kind::natural;
  if (name[1] == 'b') type.kind = Kind::boolean;
  if (type.kind == Kind::real && (name[1] != 'f' || type.bytes == 1)) return std::nullopt;
  return type;
}

void NumberType::to_floats(std::string_view stored, float* out) const {
  switch (kind) {
    case Kind::real:
      return convert_by_size<Eigen::half, float, double>(*this, stored, out);
    case Kind::brain_float:
      return convert_by_size<Eigen::bfloat16>(*this, stored, out);
    case Kind::integer:
      return convert_by_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(*this, stored,
                                                                                    out);
    case Kind::natural:
    case Kind::boolean:
      return convert_by_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(
          *this, stored, out);
  }
}

void to_brain_floats(std::span<const float> values, std::uint16_t* out) {
  for (const float value : values) *out++ = std::bit_cast<std::uint16_t>(Eigen::bfloat16(value));
}

}  // namespace troupe
