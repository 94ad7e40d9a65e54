#pragma once

// Counter-based random numbers: a value depends on its key and position, never on who asks first.
// Checkpoints omit table rows that still have their initial value, so these functions are part of
// the checkpoint format and must not change.

#include "kernels/math.hpp"

namespace troupe {

/// Output number `counter` of the SplitMix64 generator seeded with `key`. Also derives sub-keys.
TROUPE_KERNEL std::uint64_t random_bits(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

/// Uniform in [0, 1).
TROUPE_KERNEL float random_unit(std::uint64_t key, std::uint64_t counter) {
  return static_cast<float>(static_cast<std::int32_t>(random_bits(key, counter) >> 40U)) * 0x1p-24F;
}

/// A standard normal cut off at two deviations: a rational fit, to 1e-3, of its inverse
/// distribution.
TROUPE_KERNEL float random_truncated_normal(std::uint64_t key, std::uint64_t counter) {
  const float u = 2.0F * random_unit(key, counter) - 1.0F;
  const float s = u * u;
  return u * (1.19638857F + s * (-1.23292223F + s * 0.21951069F)) /
         (1.0F + s * (-1.26717448F + s * 0.35870350F));
}

/// Uniform in [0, bound), for a bound below 2^32.
TROUPE_KERNEL std::uint64_t random_below(std::uint64_t key, std::uint64_t counter,
                                         std::uint64_t bound) {
  return ((random_bits(key, counter) >> 32U) * bound) >> 32U;
}

}  // namespace troupe
