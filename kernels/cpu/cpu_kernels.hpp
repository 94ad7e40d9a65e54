#pragma once

#include <string_view>
#include <vector>

#include "kernels/ops.hpp"
#include "kernels/update.hpp"

namespace troupe {

/// A part of a product's result that one thread computes.
struct ProductBlock {
  int first_row, end_row;
  int first_col, end_col;
};

/// Where a product finds its first factor, if not as the Product says.
struct FirstFactor {
  const float* packed = nullptr;  ///< By `pack_transposed`.
  /// With both of these, element (r, k) is at a.data + row_offsets[r] + depth_offsets[k].
  const int* row_offsets = nullptr;
  const int* depth_offsets = nullptr;
};

/// The single-threaded kernels, as built for one instruction set. An element's value never depends
/// on how the work is cut into calls, so results do not depend on thread or shard counts.
struct CpuKernels {
  std::string_view name;
  int tile_rows;  ///< Blocks of a product start on multiples of these two.
  int tile_cols;

  /// Lays out columns [first, end) of `a` as `multiply` wants a transposed first factor: in strips
  /// of `tile_rows` columns, each `a.rows` long.
  void (*pack_transposed)(const Matrix& a, int first, int end, float* packed);
  void (*multiply)(const Product& product, const FirstFactor& a, const ProductBlock& block);
  void (*sum_rows)(const Matrix& in, const Target& out);
  void (*run)(const ops::Op& op, int first_row, int end_row);
  /// Values `first` and on of a stream: uniform within `scale`, or truncated normal times it.
  void (*fill_random)(std::uint64_t key, std::uint64_t first, bool normal, float scale,
                      std::span<float> out);
  /// From 0..255 to 0..1.
  void (*scale_pixels)(const std::uint8_t* pixels, std::size_t count, float* out);

  /// Both return false if a gradient or a result is not finite.
  bool (*update_dense)(const UpdateRule& rule, const DenseUpdate& update, std::size_t begin,
                       std::size_t end);
  bool (*update_rows)(const UpdateRule& rule, const RowUpdate& update);
};

/// The builds that this processor can run, slowest first.
std::vector<const CpuKernels*> supported_cpu_kernels();

const CpuKernels& best_cpu_kernels();

}  // namespace troupe
