#pragma once

#include "kernels/matrix.hpp"

namespace troupe::ops {

struct SquaredDeviation {
  Target out;
  Matrix in;
  const float* mean;
  TROUPE_KERNEL float element(int r, int c) const {
    const float deviation = in(r, c) - mean[c];
    return deviation * deviation;
  }
};

/// A matrix with the mean and variance of each column.
struct Standardized {
  Matrix in;
  const float* mean;
  const float* variance;
  float epsilon;
  TROUPE_KERNEL float scale(int c) const { return 1.0F / sqrtf(variance[c] + epsilon); }
  TROUPE_KERNEL float operator()(int r, int c) const { return (in(r, c) - mean[c]) * scale(c); }
};

struct BatchNorm {
  Target out;
  Standardized x;
  const float* gamma;
  const float* beta;
  TROUPE_KERNEL float element(int r, int c) const { return x(r, c) * gamma[c] + beta[c]; }
};

struct TimesStandardized {
  Target out;
  Standardized x;
  Matrix factor;
  TROUPE_KERNEL float element(int r, int c) const { return factor(r, c) * x(r, c); }
};

struct BatchNormGradient {
  Target out;
  Standardized x;
  Matrix dy;
  const float* gamma;
  const float* sum_dy;
  const float* sum_dy_y;  ///< Of dy times the standardized input.
  TROUPE_KERNEL float element(int r, int c) const {
    const float drift = (sum_dy[c] + x(r, c) * sum_dy_y[c]) * (1.0F / static_cast<float>(dy.rows));
    return gamma[c] * x.scale(c) * (dy(r, c) - drift);
  }
};

/// One row with its own mean and variance.
struct StandardizedRow {
  const float* x;
  float share;  ///< One over the length.
  float mean = 0;
  float scale = 0;

  template <class Team>
  TROUPE_KERNEL StandardizedRow(const Matrix& in, int r, float epsilon, Team team)
      : x(in.row(r)), share(1.0F / static_cast<float>(in.cols)) {
    mean = share * team.sum(in.cols, [&](int c) { return x[c]; });
    const float squares = team.sum(in.cols, [&](int c) { return (x[c] - mean) * (x[c] - mean); });
    scale = 1.0F / sqrtf(share * squares + epsilon);
  }
  TROUPE_KERNEL float operator[](int c) const { return (x[c] - mean) * scale; }
};

struct LayerNorm {
  Target out;
  Matrix in;
  const float* gamma;
  const float* beta;
  float epsilon;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const StandardizedRow y(in, r, epsilon, team);
    team.each(in.cols, [&](int c) { out.matrix(r, c) = y[c] * gamma[c] + beta[c]; });
  }
};

/// `out` receives each row's share of the gradient of gamma.
struct LayerNormGradient {
  Target out;
  Target dx;  ///< Null if not wanted.
  Matrix in, dy;
  const float* gamma;
  float epsilon;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const StandardizedRow y(in, r, epsilon, team);
    team.each(in.cols, [&](int c) { out.matrix(r, c) = dy(r, c) * y[c]; });
    if (dx.matrix.data == nullptr) return;
    const float shift = team.sum(in.cols, [&](int c) { return dy(r, c) * gamma[c]; });
    const float tilt = team.sum(in.cols, [&](int c) { return dy(r, c) * gamma[c] * y[c]; });
    team.each(in.cols, [&](int c) {
      dx.store(r, c, y.scale * (dy(r, c) * gamma[c] - y.share * (shift + y[c] * tilt)));
    });
  }
};

}  // namespace troupe::ops
