#include "kernels/cpu/isa/entry_points.hpp"

namespace troupe::TROUPE_ISA {
namespace {

/// A row's whole work on one thread, vectorized.
struct Alone {
  template <class Body>
  TROUPE_KERNEL void each(int count, Body body) const {
#pragma omp simd
    for (int i = 0; i < count; ++i) body(i);
  }

  TROUPE_KERNEL void meet() const {}

  template <class Term>
  TROUPE_KERNEL float sum(int count, Term term) const {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int i = 0; i < count; ++i) total += term(i);
    return total;
  }

  template <class Term>
  TROUPE_KERNEL float max(int count, Term term) const {
    float top = -HUGE_VALF;
    for (int i = 0; i < count; ++i) top = term(i) > top ? term(i) : top;
    return top;
  }
};

// By value: a local copy cannot alias the output, so its members stay in registers.
template <class Operation>
__attribute__((flatten, noinline)) void run_rows(const Operation op, int first_row, int end_row) {
  const int cols = op.out.matrix.cols;
  for (int r = first_row; r < end_row; ++r) {
    if constexpr (ops::ElementOp<Operation>) {
      float* out = op.out.matrix.row(r);
      if (op.out.accumulate) {
        Alone{}.each(cols, [&](int c) { out[c] += op.element(r, c); });
      } else if (cols == 1) {
        out[0] = op.element(r, 0);
      } else {
        Alone{}.each(cols, [&](int c) { out[c] = op.element(r, c); });
      }
    } else {
      op.row(r, Alone{});
    }
  }
}

}  // namespace

void run(const ops::Op& op, int first_row, int end_row) {
  std::visit([&](const auto& chosen) { run_rows(chosen, first_row, end_row); }, op);
}

void fill_random(std::uint64_t key, std::uint64_t first, bool normal, float scale,
                 std::span<float> out) {
  float* values = out.data();
  const auto count = static_cast<int>(out.size());
  if (normal) {
    Alone{}.each(count,
                 [&](int i) { values[i] = scale * random_truncated_normal(key, first + i); });
  } else {
    Alone{}.each(count,
                 [&](int i) { values[i] = scale * (2.0F * random_unit(key, first + i) - 1.0F); });
  }
}

void scale_pixels(const std::uint8_t* pixels, std::size_t count, float* out) {
  Alone{}.each(static_cast<int>(count),
               [&](int i) { out[i] = static_cast<float>(pixels[i]) * (1.0F / 255); });
}

void sum_rows(const Matrix& in, const Target& out) {
  constexpr int group = 8;  // Rows added per trip of the sums through memory.
  float* sums = out.matrix.data;
  if (!out.accumulate) Alone{}.each(in.cols, [&](int c) { sums[c] = 0; });
  int r = 0;
  for (; r + group <= in.rows; r += group) {
    Alone{}.each(in.cols, [&](int c) {
      float sum = sums[c];
#pragma GCC unroll 8
      for (int i = 0; i < group; ++i) sum += in(r + i, c);
      sums[c] = sum;
    });
  }
  for (; r < in.rows; ++r) Alone{}.each(in.cols, [&](int c) { sums[c] += in(r, c); });
}

}  // namespace troupe::TROUPE_ISA
