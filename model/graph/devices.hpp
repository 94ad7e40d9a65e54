#pragma once

#include <map>

#include "kernels/cuda/gpu.hpp"
#include "model/graph/device_name.hpp"

namespace troupe {

/// A CPU device, which is a set of threads, or a card.
struct PhysicalDevice {
  DeviceType type = DeviceType::cpu;
  int index = 0;

  std::string text() const { return DeviceName{std::nullopt, type, index}.text(); }
  auto operator<=>(const PhysicalDevice&) const = default;
};

/// The devices of one worker, by the names that a job uses for them.
struct WorkerDevices {
  std::map<int, PhysicalDevice> gpus;  ///< What each /device:GPU:n is.
  std::vector<int> cpus;               ///< Those that `--devices` offers to `device: auto`.
  GpuSurvey survey;

  std::string describe() const;
};

/// The devices of trainer `rank` among the `peers` on its host. `option` is the text of --devices:
/// empty for a fair share of the cards, "cpu", "gpu:2,gpu:3" for cards that become GPU:0 and GPU:1,
/// "cpu:0,cpu:1", or "gpu:1=gpu:0,gpu:2=cpu:1" for a map. `survey` is called only if cards may be
/// used.
WorkerDevices assign_devices(const std::string& option, FunctionRef<GpuSurvey()> survey, int rank,
                             int peers);

}  // namespace troupe
