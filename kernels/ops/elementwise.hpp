#pragma once

#include "kernels/matrix.hpp"
#include "kernels/random.hpp"

namespace troupe::ops {

struct Fill {
  Target out;
  float value;
  TROUPE_KERNEL float element(int /*r*/, int /*c*/) const { return value; }
};

struct Copy {
  Target out;
  Matrix in;
  float scale = 1;
  TROUPE_KERNEL float element(int r, int c) const { return scale * in(r, c); }
};

struct Multiply {
  Target out;
  Matrix a, b;
  TROUPE_KERNEL float element(int r, int c) const { return a(r, c) * b(r, c); }
};

template <Activation kind>
struct Activate {
  Target out;
  Matrix in;
  TROUPE_KERNEL float element(int r, int c) const { return activate<kind>(in(r, c)); }
};

template <Activation kind>
struct ActivationGradient {
  Target out;
  Matrix y, dy;
  TROUPE_KERNEL float element(int r, int c) const {
    return activation_gradient<kind>(y(r, c), dy(r, c));
  }
};

struct Gelu {
  Target out;
  Matrix in;
  TROUPE_KERNEL float element(int r, int c) const { return in(r, c) * normal_cdf(in(r, c)); }
};

struct GeluGradient {
  Target out;
  Matrix in, dy;
  TROUPE_KERNEL float element(int r, int c) const {
    const float x = in(r, c);
    return dy(r, c) * (normal_cdf(x) + x * 0.39894228F * exp_negative(-0.5F * x * x));
  }
};

/// Its own gradient. The mask depends on the row's place in the whole batch, so that placement and
/// micro-batches do not change it.
struct Dropout {
  Target out;
  Matrix in;
  float rate;
  const std::uint64_t*
      batch_key;  ///< In device memory, so that a recorded graph sees each new one.
  std::uint64_t layer_key;
  int first_row;
  TROUPE_KERNEL float element(int r, int c) const {
    const auto position = static_cast<std::uint64_t>(first_row + r) << 32U;
    const float draw = random_unit(*batch_key ^ layer_key, position + static_cast<unsigned>(c));
    const float kept = in(r, c) * (1.0F / (1.0F - rate));
    return draw < rate ? 0.0F : kept;
  }
};

}  // namespace troupe::ops
