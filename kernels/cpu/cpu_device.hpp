#pragma once

#include <memory>

#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/device.hpp"
#include "kernels/thread_team.hpp"

namespace troupe {

/// A device that works at once, on `team`, which must outlive it.
std::unique_ptr<Device> make_cpu_device(ThreadTeam& team,
                                        const CpuKernels& kernels = best_cpu_kernels());

}  // namespace troupe
