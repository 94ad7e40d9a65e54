// The limit of a job: its examples/s if a step were its matrix products alone, with each core
// running steps of its own. Usage: bench_products JOB SECONDS

#include <future>
#include <iostream>
#include <numeric>

#include "kernels/cpu/cpu_device.hpp"
#include "model/graph/engine.hpp"
#include "model/job/registry.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

/// Notes the products that it is asked for, and does nothing.
struct Recorder final : Device {
  bool is_host() const override { return true; }
  Buffer allocate(std::size_t bytes) override {
    Buffer memory = Buffer::zeroed(bytes);
    std::ranges::fill(memory.as<float>(), 0.01F);
    return memory;
  }
  void upload(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void download(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void multiply(const Product& product) override { products.push_back(product); }
  void sum_rows(const Matrix& /*in*/, const Target& /*out*/) override {}
  void run(const ops::Op& /*op*/) override {}
  void repeat(std::uint64_t /*key*/, FunctionRef<void()> work) override { work(); }
  void wait() override {}

  std::vector<Product> products;
};

double examples_per_second(const Model& model, double seconds) {
  const int rows = model.job.train.batch_size;
  std::vector<NodeId> nodes(model.nodes.size() - model.first_layer());
  std::iota(nodes.begin(), nodes.end(), model.first_layer());
  Recorder recorder;
  Engine engine(model, nodes, recorder, rows, true);
  const Buffer gradients = recorder.allocate(engine.gradient_floats() * sizeof(float));
  engine.begin(rows, 0, gradients.floats());
  engine.forward({0, rows});
  engine.backward({0, rows});

  ThreadTeam alone(1);
  const auto device = make_cpu_device(alone);
  const auto began = std::chrono::steady_clock::now();
  for (double examples = rows;; examples += rows) {
    for (const Product& product : recorder.products) device->multiply(product);
    const double elapsed =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    if (elapsed > seconds) return examples / elapsed;
  }
}

}  // namespace
}  // namespace troupe

int main(int argc, char** argv) try {
  using namespace troupe;
  if (argc != 3) throw InputError("usage: bench_products JOB SECONDS");
  Workspace workspace(
      read_job(load_settings(argv[1]), std::make_shared<Registry>(Registry::built_in())), disk(),
      [](std::string_view) {});
  std::vector<std::future<double>> cores(available_cores());
  for (auto& core : cores)
    core = std::async(std::launch::async, examples_per_second, std::cref(workspace.model()),
                      std::stod(argv[2]));
  double total = 0;
  for (auto& core : cores) total += core.get();
  std::cout << fmt::format("{{\"examples_per_second\": {:.0f}}}\n", total);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
