#pragma once

#include <cstddef>

#include "kernels/math.hpp"

namespace troupe {

/// A borrowed, row-major view of floats in a device's memory.
struct Matrix {
  float* data = nullptr;
  int rows = 0;
  int cols = 0;
  std::ptrdiff_t stride = 0;  ///< Floats from one row to the next.

  static TROUPE_KERNEL Matrix packed(float* data, int rows, int cols) {
    return {data, rows, cols, cols};
  }
  TROUPE_KERNEL float* row(int index) const { return data + index * stride; }
  TROUPE_KERNEL float& operator()(int r, int c) const { return data[r * stride + c]; }
  TROUPE_KERNEL Matrix row_range(int first, int count) const {
    return {row(first), count, cols, stride};
  }
  TROUPE_KERNEL Matrix col_range(int first, int count) const {
    return {data + first, rows, count, stride};
  }
  /// The same floats, which must be packed, in rows of another length.
  TROUPE_KERNEL Matrix with_cols(int count) const {
    return packed(data, static_cast<int>(size() / count), count);
  }
  TROUPE_KERNEL std::size_t size() const {
    return static_cast<std::size_t>(rows) * static_cast<std::size_t>(cols);
  }
};

/// Where an operation puts its result: over what is there, or added to it.
struct Target {
  Matrix matrix;
  bool accumulate = false;

  TROUPE_KERNEL Target with_cols(int count) const { return {matrix.with_cols(count), accumulate}; }
  TROUPE_KERNEL void store(int r, int c, float value) const {
    matrix(r, c) = accumulate ? matrix(r, c) + value : value;
  }
};

/// out = activation(a * b + bias), with either factor transposed first. A product that
/// accumulates has no bias and no activation.
struct Product {
  Matrix a;
  Matrix b;
  Target out;
  bool transpose_a = false;
  bool transpose_b = false;
  const float* bias = nullptr;
  Activation activation = Activation::none;

  TROUPE_KERNEL int depth() const { return transpose_a ? a.rows : a.cols; }
};

}  // namespace troupe
