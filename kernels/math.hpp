#pragma once

// Element-wise math, compiled for the host and for CUDA from this one source.

#include <cmath>
#include <cstdint>
#include <cstring>

// Forced inlining also keeps the linker from mixing copies built for different instruction sets.
#ifdef __CUDACC__
#define TROUPE_KERNEL __host__ __device__ __forceinline__
#else
#define TROUPE_KERNEL inline __attribute__((always_inline))
#endif

namespace troupe {

enum class Activation : std::uint8_t { none, relu, sigmoid, tanh };

/// e^x for x <= 0, to 2 ulp. Branch-free, so that loops over it vectorize where libm's would not.
TROUPE_KERNEL float exp_negative(float x) {
  constexpr float rounder = 12582912.0F;  // 1.5 * 2^23 leaves an integer in the low mantissa bits
  const float clamped = x < -87.0F ? -87.0F : x;
  const float shifted = clamped * 1.44269504F + rounder;
  const float power = shifted - rounder;
  const float r = (clamped - power * 0.693359375F) + power * 2.12194440e-4F;
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = (series * r + 1.0F) * r + 1.0F;
  std::uint32_t bits = 0;
  memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127U) << 23U;
  float scale = 0;
  memcpy(&scale, &bits, sizeof scale);
  return series * scale;
}

TROUPE_KERNEL float sigmoid(float x) {
  const float e = exp_negative(-fabsf(x));
  return (x < 0 ? e : 1.0F) / (1.0F + e);
}

TROUPE_KERNEL float hyperbolic_tangent(float x) {
  const float e = exp_negative(-2.0F * fabsf(x));
  const float far = copysignf((1.0F - e) / (1.0F + e), x);
  // 1 - e cancels near zero, where the series is exact to float precision.
  const float square = x * x;
  const float near = x + x * square * (-1.0F / 3 + square * (2.0F / 15 - square * (17.0F / 315)));
  return square < 0.02F ? near : far;
}

/// By Abramowitz and Stegun's formula 7.1.26, to 1e-7.
TROUPE_KERNEL float normal_cdf(float x) {
  const float t = 1.0F / (1.0F + 0.23164189F * fabsf(x));
  const float series =
      0.254829592F +
      t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
  const float tail = 0.5F * t * series * exp_negative(-0.5F * x * x);
  return x < 0 ? tail : 1.0F - tail;
}

template <Activation kind>
TROUPE_KERNEL float activate(float x) {
  if constexpr (kind == Activation::relu) return x < 0 ? 0.0F : x;
  if constexpr (kind == Activation::sigmoid) return sigmoid(x);
  if constexpr (kind == Activation::tanh) return hyperbolic_tangent(x);
  return x;
}

/// The gradient before an activation, from its output `y` and the gradient `dy` after it.
template <Activation kind>
TROUPE_KERNEL float activation_gradient(float y, float dy) {
  if constexpr (kind == Activation::relu) return y > 0 ? dy : 0.0F;
  if constexpr (kind == Activation::sigmoid) return dy * y * (1.0F - y);
  if constexpr (kind == Activation::tanh) return dy * (1.0F - y * y);
  return dy;
}

}  // namespace troupe
