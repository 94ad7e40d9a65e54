#pragma once

#include <optional>

#include "kernels/ops/image.hpp"

namespace troupe {

/// out = activation(images * kernel + bias). Images and `out` have a row for each example, and the
/// kernel one for each pixel of its window and channel of the images.
struct Convolution {
  ops::Windows windows;
  Matrix images;
  Matrix kernel;
  const float* bias = nullptr;
  Activation activation = Activation::none;
  Matrix out;
  /// A max pool that follows. `out` is then its result, and the larger one before it is never
  /// stored.
  std::optional<ops::Windows> pool;
  Matrix winners;
};

/// A gradient that is not wanted has null data.
struct ConvolutionGradients {
  Matrix of_out;  ///< It may be overwritten.
  Target images;
  Target kernel;
  Target bias;
};

/// Convolves with a stride of 1, in a better way than by unfolding the images and multiplying.
class Convolver {
 public:
  virtual ~Convolver() = default;
  virtual void forward(const Convolution& convolution) = 0;
  virtual void backward(const Convolution& convolution, const ConvolutionGradients& gradients) = 0;
};

}  // namespace troupe
