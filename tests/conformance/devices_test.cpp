#include <iostream>

#include "kernels/cuda/gpu.hpp"
#include "tests/conformance/conformance.hpp"
#include "tests/conformance/deferred_card.hpp"

namespace troupe::test {
namespace {

constexpr double float32_tolerance = 3e-7;

void check_device(const MakeDevice& make_device) {
  check_products(*make_device(), float32_tolerance);
  check_layers(make_device);
}

const GpuSurvey& gpus() {
  static const GpuSurvey survey = [] {
    GpuSurvey found = find_gpus();
    if (found.gpus.empty()) std::cout << "CUDA is skipped: " << found.why_none << '\n';
    for (const Gpu& gpu : found.gpus) std::cout << "CUDA runs on " << gpu.name << '\n';
    return found;
  }();
  return survey;
}

TEST_CASE("the CPU conforms, with each instruction set") {
  for (const CpuKernels* kernels : supported_cpu_kernels()) {
    INFO(std::string(kernels->name));
    ThreadTeam team(kernels == &best_cpu_kernels() ? 3 : 1);
    check_device([&] { return make_cpu_device(team, *kernels); });
  }
}

TEST_CASE("streams that run in any allowed order conform") {
  std::uint64_t seed = 0;
  check_device([&] { return make_streamed_device(std::make_unique<DeferredCard>(++seed)); });
}

TEST_CASE("CUDA conforms, on each card" * doctest::skip(gpus().gpus.empty())) {
  REQUIRE(!gpus().gpus.empty());
  BufferPool pool;
  for (int card = 0; card < std::ssize(gpus().gpus); ++card) {
    check_device([&] { return make_gpu_device({card}, pool); });
    check_products(*make_gpu_device({card, Precision::tf32}, pool), 2e-4);
    check_products(*make_gpu_device({card, Precision::bf16}, pool), 2e-3);
  }
}

TEST_CASE("CUDA says so when memory runs out, and goes on" * doctest::skip(gpus().gpus.empty())) {
  BufferPool pool;
  const auto device = make_gpu_device({}, pool);
  CHECK_HAS(
      error_of<std::runtime_error>([&] { device->allocate(2 * gpus().gpus[0].memory_bytes); }),
      "is out of memory");
  CHECK(device->allocate(1024).bytes() == 1024);
}

}  // namespace
}  // namespace troupe::test
