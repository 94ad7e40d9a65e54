#include <stdexcept>

#include "kernels/cuda/gpu.hpp"

namespace troupe {

GpuSurvey find_gpus() { return {{}, "this build of Troupe was made without the CUDA toolkit"}; }

std::unique_ptr<Device> make_gpu_device(const GpuRequest& /*request*/, BufferPool& /*pool*/) {
  throw std::runtime_error(find_gpus().why_none);
}

}  // namespace troupe
