#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace troupe {

struct Gpu {
  std::string name;
  std::size_t memory_bytes = 0;
};

struct GpuSurvey {
  std::vector<Gpu> gpus;  ///< In CUDA's order, after CUDA_VISIBLE_DEVICES.
  std::string why_none;
};

/// Asks the driver, if there is one. Tasks that must stay off the GPUs do not call this.
GpuSurvey find_gpus();

struct GpuRequest {
  int card = 0;
  Precision precision = Precision::float32;
  bool with_peers = false;  ///< Whether it will copy from other cards, which opens them too.
};

/// A new set of streams on a card. Pins `pool`, whose buffers it will copy.
std::unique_ptr<Device> make_gpu_device(const GpuRequest& request, BufferPool& pool);

}  // namespace troupe
