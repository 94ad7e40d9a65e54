#pragma once

#include "kernels/buffer.hpp"
#include "kernels/convolution.hpp"
#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/thread_team.hpp"

namespace troupe {

/// Convolutions with a stride of 1, as products that read their patches straight from a padded copy
/// of the images. Each thread takes a few images at a time through all the work, within its cache.
class DirectConvolution final : public Convolver {
 public:
  DirectConvolution(ThreadTeam& team, const CpuKernels& kernels) : team_(team), kernels_(kernels) {}

  void forward(const Convolution& convolution) override;
  void backward(const Convolution& convolution, const ConvolutionGradients& gradients) override;

 private:
  /// Where the patches of a group of images lie in their padded copy.
  struct Layout {
    void set(const ops::Windows& its_windows, int its_channels);
    std::size_t image_floats() const;
    void pad(const Matrix& images, float* padded) const;

    ops::Windows windows{};
    int channels = 0;
    int group = 1;
    std::vector<int> starts;  ///< Of each patch.
    std::vector<int> taps;    ///< Of each value, within a patch.
  };

  template <class Visit>
  void each_group(int images, int parts, int group, Visit visit);
  float* scratch(int part) const;
  /// The convolution's own result for some images, or its gradient, if a pool follows.
  Matrix unpooled(const Convolution& convolution, int part, int images) const;
  void reserve_scratch(const Convolution& convolution, int parts, int group,
                       std::size_t padded_floats);
  void turn_kernel(const Matrix& kernel, int channels);

  ThreadTeam& team_;
  const CpuKernels& kernels_;
  Layout inward_;
  Layout outward_;
  std::vector<float> turned_;
  Buffer scratch_;
  std::size_t padded_floats_ = 0;
  std::size_t scratch_floats_ = 0;
  std::vector<float> sums_;
};

}  // namespace troupe
