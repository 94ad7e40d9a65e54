#pragma once

#include "kernels/matrix.hpp"

namespace troupe::ops {

/// `in` holds fields of `dimension` floats side by side.
struct Fields {
  Matrix in;
  int dimension;
  TROUPE_KERNEL int count() const { return in.cols / dimension; }
  TROUPE_KERNEL float at(int r, int field, int d) const { return in(r, field * dimension + d); }
  TROUPE_KERNEL float total(int r, int d) const {
    float sum = 0;
    for (int field = 0; field < count(); ++field) sum += at(r, field, d);
    return sum;
  }
};

/// The sum of the dot products of all pairs of fields.
struct FactorizationMachine {
  Target out;
  Fields x;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const float totals = team.sum(x.dimension, [&](int d) {
      const float total = x.total(r, d);
      return total * total;
    });
    const float squares = team.sum(x.in.cols, [&](int c) { return x.in(r, c) * x.in(r, c); });
    team.each(1, [&](int c) { out.store(r, c, 0.5F * (totals - squares)); });
  }
};

struct FactorizationMachineGradient {
  Target out;
  Fields x;
  Matrix dy;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    team.each(x.dimension, [&](int d) {
      const float total = x.total(r, d);
      for (int field = 0; field < x.count(); ++field) {
        out.store(r, field * x.dimension + d, dy(r, 0) * (total - x.at(r, field, d)));
      }
    });
  }
};

/// The column of the pair of fields i > j.
TROUPE_KERNEL int pair_column(int i, int j) { return i * (i - 1) / 2 + j; }

/// The dot product of each pair of fields.
struct DotInteraction {
  Target out;
  Fields x;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    for (int i = 1; i < x.count(); ++i) {
      for (int j = 0; j < i; ++j) {
        const float dot =
            team.sum(x.dimension, [&](int d) { return x.at(r, i, d) * x.at(r, j, d); });
        team.each(1, [&](int) { out.store(r, pair_column(i, j), dot); });
      }
    }
  }
};

struct DotInteractionGradient {
  Target out;
  Fields x;
  Matrix dy;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    for (int i = 0; i < x.count(); ++i) {
      float* dx = out.matrix.row(r) + static_cast<std::ptrdiff_t>(i) * x.dimension;
      if (!out.accumulate) team.each(x.dimension, [&](int d) { dx[d] = 0; });
      for (int j = 0; j < x.count(); ++j) {
        if (j == i) continue;
        const float pair = dy(r, i > j ? pair_column(i, j) : pair_column(j, i));
        team.each(x.dimension, [&](int d) { dx[d] += pair * x.at(r, j, d); });
      }
    }
  }
};

}  // namespace troupe::ops
