// Matrix products on Eigen's vector packets. Eigen's own product cannot add the bias and apply the
// activation in registers, allocates, and rounds differently as the work is cut differently. Here
// every element is summed in order of depth, whatever its tile or thread.

#include <Eigen/Core>

#include "kernels/cpu/isa/entry_points.hpp"

namespace troupe::TROUPE_ISA {
namespace {

namespace simd = Eigen::internal;
using Packet = simd::packet_traits<float>::type;
using Index = std::ptrdiff_t;

constexpr Index lanes = simd::packet_traits<float>::size;
constexpr int tile_rows = 6;
constexpr int tile_packets = lanes == 16 ? 4 : 2;  // The sums fill three quarters of the registers.
constexpr Index tile_cols = tile_packets * lanes;
constexpr Index panel_depth = 512;

TROUPE_KERNEL Index least(Index a, Index b) { return a < b ? a : b; }

TROUPE_KERNEL Packet load_some(const float* from, Index count) {
  if (count >= lanes) return simd::ploadu<Packet>(from);
#ifdef EIGEN_VECTORIZE_AVX512
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
#else
  alignas(64) float padded[lanes] = {};
  for (Index i = 0; i < count; ++i) padded[i] = from[i];
  return simd::pload<Packet>(padded);
#endif
}

TROUPE_KERNEL void store_some(float* to, const Packet& packet, Index count) {
  if (count >= lanes) return simd::pstoreu(to, packet);
#ifdef EIGEN_VECTORIZE_AVX512
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), packet);
#else
  alignas(64) float padded[lanes];
  simd::pstore(padded, packet);
  for (Index i = 0; i < count; ++i) to[i] = padded[i];
#endif
}

/// Copies `b` into rows of `width` floats, padded with zeros.
void pack_panel(const Matrix& b, Index width, float* panel) {
  constexpr int rows_ahead = 16;
  for (int k = 0; k < b.rows; ++k) {
    for (Index c = 0; c < width; c += lanes) {
      __builtin_prefetch(b.row(k + rows_ahead) + c);
      simd::pstore(panel + k * width + c, load_some(b.row(k) + c, b.cols - c));
    }
  }
}

void pack_transposed_panel(const Matrix& b, Index width, float* panel) {
  for (Index c = 0; c < width; c += lanes) {
    for (Index k = 0; k < b.cols; k += lanes) {
      simd::PacketBlock<Packet, lanes> block;
#pragma GCC unroll 16
      for (Index i = 0; i < lanes; ++i) {
        block.packet[i] = c + i < b.rows ? load_some(b.data + (c + i) * b.stride + k, b.cols - k)
                                         : simd::pset1<Packet>(0.0F);
      }
      simd::ptranspose(block);
#pragma GCC unroll 16
      for (Index i = 0; i < lanes; ++i) simd::pstore(panel + (k + i) * width + c, block.packet[i]);
    }
  }
}

struct Tile {
  const float* a;
  Index a_row_step;
  Index a_depth_step;
  const int* row_offsets;  ///< With `depth_offsets`, in place of the two steps.
  const int* depth_offsets;
  const float* panel;
  Index panel_step;
  Index depth;
  const float* start;  ///< What the sums start from: the bias, the result so far, or zeros.
  Index start_stride;
  float* out;
  Index out_stride;
  Index cols;
  bool relu;
};

// Inlined, its pointers no longer fit in the registers.
template <bool gathers, int rows, int packets>
__attribute__((noinline)) void multiply_tile(const Tile& tile) {
  Packet sums[rows][packets];
  const Index last_cols = tile.cols - (packets - 1) * lanes;
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int p = 0; p < packets; ++p) {
      __builtin_prefetch(tile.out + r * tile.out_stride + p * lanes, 1);
      sums[r][p] = load_some(tile.start + r * tile.start_stride + p * lanes,
                             p + 1 < packets ? lanes : last_cols);
    }
  }
  const float* a[rows];
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r)
    a[r] = tile.a + (gathers ? tile.row_offsets[r] : r * tile.a_row_step);
  const float* b = tile.panel;
  for (Index k = 0; k < tile.depth; ++k, b += tile.panel_step) {
    const Index at = gathers ? tile.depth_offsets[k] : k * tile.a_depth_step;
    Packet columns[packets];
#pragma GCC unroll 4
    for (int p = 0; p < packets; ++p) columns[p] = simd::ploadu<Packet>(b + p * lanes);
#pragma GCC unroll 6
    for (int r = 0; r < rows; ++r) {
      const Packet factor = simd::pset1<Packet>(a[r][at]);
#pragma GCC unroll 4
      for (int p = 0; p < packets; ++p) sums[r][p] = simd::pmadd(factor, columns[p], sums[r][p]);
    }
  }
  const Packet floor = simd::pset1<Packet>(tile.relu ? 0.0F : -HUGE_VALF);
  float* const out = tile.out;
  const Index out_stride = tile.out_stride;
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int p = 0; p < packets; ++p) {
      // In this order of arguments a NaN survives.
      store_some(out + r * out_stride + p * lanes, simd::pmax(sums[r][p], floor),
                 p + 1 < packets ? lanes : last_cols);
    }
  }
}

template <bool gathers, int rows = tile_rows, int packets = tile_packets>
TROUPE_KERNEL void multiply_any_tile(const Tile& tile, Index tile_height) {
  if constexpr (packets > 1) {
    if (tile.cols <= (packets - 1) * lanes) {
      return multiply_any_tile<gathers, rows, packets - 1>(tile, tile_height);
    }
  }
  if constexpr (rows > 1) {
    if (tile_height < rows) return multiply_any_tile<gathers, rows - 1, packets>(tile, tile_height);
  }
  multiply_tile<gathers, rows, packets>(tile);
}

/// Adds depths [k, k + depth) into one strip of columns of the result.
void multiply_strip(const Product& product, const FirstFactor& a, const ProductBlock& strip, int k,
                    int depth) {
  alignas(64) static constexpr float zeros[tile_cols] = {};
  alignas(64) float panel[panel_depth * tile_cols];
  const int cols = strip.end_col - strip.first_col;
  const Index width = (cols + lanes - 1) / lanes * lanes;
  // A copy pays only if it brings the rows together, and more than one tile reads them.
  const bool in_place = !product.transpose_b && cols == width &&
                        (product.b.stride == width || strip.end_row - strip.first_row <= tile_rows);
  if (product.transpose_b) {
    pack_transposed_panel(product.b.row_range(strip.first_col, cols).col_range(k, depth), width,
                          panel);
  } else if (!in_place) {
    pack_panel(product.b.row_range(k, depth).col_range(strip.first_col, cols), width, panel);
  }

  const Matrix& out = product.out.matrix;
  const bool resumes = k > 0 || product.out.accumulate;
  Tile tile{};
  tile.a_row_step = product.transpose_a ? 1 : product.a.stride;
  tile.a_depth_step = a.packed != nullptr ? tile_rows : product.transpose_a ? product.a.stride : 1;
  tile.panel = in_place ? &product.b(k, strip.first_col) : panel;
  tile.panel_step = in_place ? product.b.stride : width;
  tile.depth = depth;
  tile.start = product.bias != nullptr ? product.bias + strip.first_col : zeros;
  tile.start_stride = resumes ? out.stride : 0;
  tile.out_stride = out.stride;
  tile.cols = cols;
  tile.relu = product.activation == Activation::relu && k + depth == product.depth();
  for (int r = strip.first_row; r < strip.end_row; r += tile_rows) {
    tile.out = &out(r, strip.first_col);
    if (resumes) tile.start = tile.out;
    if (a.row_offsets != nullptr) {
      tile.a = product.a.data;
      tile.row_offsets = a.row_offsets + r;
      tile.depth_offsets = a.depth_offsets + k;
      multiply_any_tile<true>(tile, strip.end_row - r);
      continue;
    }
    tile.a = a.packed != nullptr   ? a.packed + Index{r} * product.depth() + Index{k} * tile_rows
             : product.transpose_a ? &product.a(k, r)
                                   : &product.a(r, k);
    multiply_any_tile<false>(tile, strip.end_row - r);
  }
}

void multiply(const Product& product, const FirstFactor& a, const ProductBlock& block) {
  const int depth = product.depth();
  const int panels = static_cast<int>((depth + panel_depth - 1) / panel_depth);
  const int step = (depth + panels - 1) / panels;
  for (int col = block.first_col; col < block.end_col; col += tile_cols) {
    const int end_col = static_cast<int>(least(col + tile_cols, block.end_col));
    for (int k = 0; k < depth; k += step) {
      multiply_strip(product, a, {block.first_row, block.end_row, col, end_col}, k,
                     static_cast<int>(least(step, depth - k)));
    }
    // The slower activations follow while the strip is still in cache.
    const Matrix strip = product.out.matrix.col_range(col, end_col - col);
    if (product.activation == Activation::sigmoid) {
      run(ops::Activate<Activation::sigmoid>{{strip}, strip}, block.first_row, block.end_row);
    } else if (product.activation == Activation::tanh) {
      run(ops::Activate<Activation::tanh>{{strip}, strip}, block.first_row, block.end_row);
    }
  }
}

void pack_transposed(const Matrix& a, int first, int end, float* packed) {
  constexpr int band = 8;  // Few enough rows that a power-of-two stride does not evict them.
  for (int top = 0; top < a.rows; top += band) {
    const Index bottom = least(top + band, a.rows);
    for (int c = first; c < end; c += tile_rows) {
      float* strip = packed + Index{c} * a.rows;
      for (int k = top; k < bottom; ++k) {
        float* to = strip + Index{k} * tile_rows;
        if (c + tile_rows <= end) {
          memcpy(to, &a(k, c), tile_rows * sizeof(float));
        } else {
          for (int i = 0; i < tile_rows; ++i) to[i] = c + i < end ? a(k, c + i) : 0.0F;
        }
      }
    }
  }
}

}  // namespace

constinit const CpuKernels kernels{TROUPE_ISA_NAME, tile_rows,    tile_cols,  pack_transposed,
                                   multiply,        sum_rows,     run,        fill_random,
                                   scale_pixels,    update_dense, update_rows};

}  // namespace troupe::TROUPE_ISA
