#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "kernels/device.hpp"

namespace troupe::cuda {

/// Matrix products with bias and ReLU fused, on cuBLASLt. The library is loaded on first use, so
/// that the binary starts where it is not installed.
class Blas {
 public:
  /// Throws if the library cannot be loaded.
  static void require_library();

  Blas(Precision precision, Buffer workspace);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  /// Applies no activation but ReLU.
  void multiply(const Product& product, cudaStream_t stream);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe::cuda
