#include "model/variables/variable.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/random.hpp"
#include "model/names.hpp"

namespace troupe {

std::size_t element_count(const Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t size : shape) {
    // Saturating lets the size checks refuse what would otherwise wrap round.
    if (__builtin_mul_overflow(count, size, &count)) return SIZE_MAX;
  }
  return count;
}

Initializer Initializer::glorot(std::int64_t fan_in, std::int64_t fan_out) {
  return {Kind::uniform,
          static_cast<float>(std::sqrt(6.0 / static_cast<double>(fan_in + fan_out)))};
}

void Initializer::fill(std::uint64_t key, std::uint64_t first, std::span<float> out) const {
  if (kind == Kind::constant) return std::fill(out.begin(), out.end(), scale);
  best_cpu_kernels().fill_random(key, first, kind == Kind::truncated_normal, scale, out);
}

void Initializer::fill_row(std::uint64_t key, std::uint64_t id, std::span<float> out) const {
  fill(random_bits(key, id), 0, out);
}

std::uint64_t Variable::random_key(std::int64_t seed) const {
  return random_bits(static_cast<std::uint64_t>(seed), fingerprint(lower_case(name)));
}

}  // namespace troupe
