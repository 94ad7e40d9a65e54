#pragma once

// Loops over table rows, which are so short that a call into a tuned kernel would cost more than
// the work. Fixed-size groups let the compiler vectorize them for any processor.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>

namespace troupe {

/// Asks for a row, or the first kilobyte of a long one.
inline void prefetch(const void* start, std::size_t bytes) {
  constexpr std::uintptr_t line = 64;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (auto at = first & ~(line - 1); at < first + std::min<std::size_t>(bytes, 1024); at += line) {
    __builtin_prefetch(static_cast<const char*>(start) + static_cast<std::ptrdiff_t>(at - first));
    asm("");  // GCC drops a loop that only prefetches, and every call of it.
  }
}

inline void add_scaled(float* __restrict to, const float* __restrict from, float scale,
                       std::size_t count) {
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (std::size_t lane = 0; lane < 4; ++lane) to[i + lane] += scale * from[i + lane];
  }
  for (; i < count; ++i) to[i] += scale * from[i];
}

inline double sum_of_squares(std::span<const float> values) {
  std::array<double, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= values.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += double{values[i + lane]} * values[i + lane];
  }
  for (; i < values.size(); ++i) sums[0] += double{values[i]} * values[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

inline void copy_floats(const float* from, std::size_t count, float* to) {
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    std::memcpy(to + i, from + i, 4 * sizeof(float));
    asm("");  // Keeps the compiler from turning the loop back into a call.
  }
  if ((count & 2U) != 0) std::memcpy(to + i, from + i, 2 * sizeof(float));
  if ((count & 1U) != 0) to[count - 1] = from[count - 1];
}

}  // namespace troupe
