#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "kernels/matrix.hpp"

namespace troupe {

/// A matrix as cuBLAS sees it: column-major.
struct BlasLayout {
  int rows;
  int cols;
  std::int64_t leading;
  bool transposed;
  std::uint32_t alignment;  ///< Of the first element, in bytes, up to 256.

  auto operator<=>(const BlasLayout&) const = default;
};

/// All that decides which cuBLASLt kernel computes c = a * b.
struct BlasShape {
  BlasLayout a, b, c;
  bool bias;  ///< One value for each row of c.
  bool relu;

  auto operator<=>(const BlasShape&) const = default;
};

struct BlasArguments {
  BlasShape shape;
  const float* a;
  const float* b;
  float* c;
  float beta;
};

/// A row-major matrix read as column-major is its transpose, and (a b)' = b' a': the factors swap.
inline BlasArguments blas_arguments(const Product& product) {
  const auto layout = [](const Matrix& matrix, bool transposed) {
    const auto address = reinterpret_cast<std::uintptr_t>(matrix.data) | 256U;
    return BlasLayout{matrix.cols, matrix.rows, matrix.stride, transposed,
                      static_cast<std::uint32_t>(address & (~address + 1))};
  };
  return {{layout(product.b, product.transpose_b), layout(product.a, product.transpose_a),
           layout(product.out.matrix, false), product.bias != nullptr,
           product.activation == Activation::relu},
          product.b.data,
          product.a.data,
          product.out.matrix.data,
          product.out.accumulate ? 1.0F : 0.0F};
}

}  // namespace troupe
