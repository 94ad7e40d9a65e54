#include <algorithm>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/launch.hpp"

namespace troupe::cuda {
namespace {

constexpr int warp_size = 32;
constexpr int block_threads = 256;
constexpr unsigned whole_warp = 0xffffffffU;

/// A row's work, shared by the threads of a warp. Every thread gets the result of a reduction.
struct Warp {
  int lane;

  template <class Body>
  TROUPE_KERNEL void each(int count, Body body) const {
    for (int i = lane; i < count; i += warp_size) body(i);
  }

  TROUPE_KERNEL void meet() const {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
  }

  template <class Term>
  TROUPE_KERNEL float sum(int count, Term term) const {
    return reduce(count, term, 0.0F, [](float a, float b) { return a + b; });
  }

  template <class Term>
  TROUPE_KERNEL float max(int count, Term term) const {
    return reduce(count, term, -HUGE_VALF, [](float a, float b) { return fmaxf(a, b); });
  }

  template <class Term, class Join>
  TROUPE_KERNEL float reduce(int count, Term term, float value, Join join) const {
    each(count, [&](int i) { value = join(value, term(i)); });
#ifdef __CUDA_ARCH__
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      value = join(value, __shfl_xor_sync(whole_warp, value, distance));
    }
#endif
    return value;
  }
};

template <class Operation>
__global__ void run_op(const Operation op) {
  const Matrix& out = op.out.matrix;
  const std::size_t thread = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
  if constexpr (ops::ElementOp<Operation>) {
    if (thread >= out.size()) return;
    const auto r = static_cast<int>(thread / out.cols);
    const auto c = static_cast<int>(thread % out.cols);
    op.out.store(r, c, op.element(r, c));
  } else {
    if (thread / warp_size >= static_cast<std::size_t>(out.rows)) return;
    op.row(static_cast<int>(thread / warp_size), Warp{static_cast<int>(thread % warp_size)});
  }
}

/// Row y of `out` gets the sum of the rows of `in` that block row y strides over.
__global__ void sum_bands(const Matrix in, const Target out) {
  __shared__ float partial[warp_size][warp_size + 1];
  const int c = static_cast<int>(blockIdx.x * warp_size + threadIdx.x);
  float sum = 0;
  if (c < in.cols) {
    for (unsigned r = blockIdx.y * warp_size + threadIdx.y; r < static_cast<unsigned>(in.rows);
         r += gridDim.y * warp_size) {
      sum += in(static_cast<int>(r), c);
    }
  }
  partial[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || c >= in.cols) return;
  for (int y = 1; y < warp_size; ++y) sum += partial[y][threadIdx.x];
  out.store(static_cast<int>(blockIdx.y), c, sum);
}

unsigned blocks_for(std::size_t count, std::size_t per_block) {
  return static_cast<unsigned>((count + per_block - 1) / per_block);
}

}  // namespace

void launch(const ops::Op& op, cudaStream_t stream) {
  std::visit(
      [&]<class Operation>(const Operation& chosen) {
        const Matrix& out = chosen.out.matrix;
        const std::size_t threads =
            ops::ElementOp<Operation> ? out.size() : static_cast<std::size_t>(out.rows) * warp_size;
        run_op<<<blocks_for(threads, block_threads), block_threads, 0, stream>>>(chosen);
      },
      op);
  check(cudaGetLastError(), "launching a kernel");
}

void launch_sum_rows(const Matrix& in, const Target& out, float* scratch, cudaStream_t stream) {
  const dim3 block(warp_size, warp_size);
  const unsigned strips = blocks_for(in.cols, warp_size);
  // A tall, narrow matrix, as after a convolution, takes two rounds to fill the card.
  const int bands = std::min({in.rows / 1024, 256, static_cast<int>(sum_scratch_floats / in.cols)});
  Matrix rest = in;
  if (bands > 1) {
    rest = Matrix::packed(scratch, bands, in.cols);
    sum_bands<<<dim3(strips, bands), block, 0, stream>>>(in, Target{rest});
  }
  sum_bands<<<strips, block, 0, stream>>>(rest, out);
  check(cudaGetLastError(), "launching a column sum");
}

}  // namespace troupe::cuda
