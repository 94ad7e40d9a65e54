#pragma once

#include <cuda_runtime_api.h>

#include "kernels/ops.hpp"

namespace troupe::cuda {

constexpr std::size_t sum_scratch_floats = std::size_t{64} * 1024;

void launch(const ops::Op& op, cudaStream_t stream);

/// Adds in a fixed order, with no atomics, so that runs repeat.
void launch_sum_rows(const Matrix& in, const Target& out, float* scratch, cudaStream_t stream);

}  // namespace troupe::cuda
