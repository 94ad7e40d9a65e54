#include "kernels/cpu/cpu_kernels.hpp"

namespace troupe {

namespace baseline {
extern const CpuKernels kernels;
}
namespace avx2 {
extern const CpuKernels kernels;
}
namespace avx512 {
extern const CpuKernels kernels;
}

std::vector<const CpuKernels*> supported_cpu_kernels() {
  std::vector<const CpuKernels*> supported{&baseline::kernels};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    supported.push_back(&avx2::kernels);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    supported.push_back(&avx512::kernels);
  }
#endif
  return supported;
}

const CpuKernels& best_cpu_kernels() {
  static const CpuKernels* const best = supported_cpu_kernels().back();
  return *best;
}

}  // namespace troupe
