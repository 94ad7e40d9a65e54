#include "model/graph/memory_check.hpp"
#include "model/graph/placement.hpp"
#include "model/names.hpp"
#include "model/variables/shard.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

std::string list_of(const std::string& item, std::size_t count) {
  return "[" + joined(std::vector(count, item), ",") + "]";
}

Job job_with(const Folder& folder, const std::string& model) {
  folder.write("shop.csv", shop_table(50));
  return folder.job("data: {train: shop.csv, label: y}\nmodel: " + model);
}

}  // namespace

TEST_CASE("size limits: a model that no machine should build is refused") {
  const Folder folder;
  const std::string two_devices = "{type: relu, device: '/cpu:0'}, {type: relu, device: '/cpu:1'}";
  for (const auto& [model, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"{hidden_units: [16000000]}", "over the limit of 512 MiB"},
           {"{hidden_units: " + list_of("2", 100'000) + "}", "limit of 4096 layers"},
           {"{layers: " + list_of("{type: relu}", 5000) + "}", "limit of 4096 layers"},
           {"{head: " + list_of("{name: a}", 2000) + "}", "limit of 1024 heads"},
           {"{head: " + list_of("{name: a, classes: 1e6}", 1000) + "}", "classes in all heads"},
           {"{layers: [{type: relu, name: " + std::string(2000, 'a') + "}]}", "1024 characters"},
           {"{layers: [{type: dense, units: 1}, {type: reshape, shape: " + list_of("1", 99) + "}]}",
            "over 32 axes"},
           {"{layers: [{type: dense, units: 1}, {type: reshape, shape: [1, 1]},"
            " {type: conv2d, filters: 1, kernel_size: 4096, padding: same}]}",
            "too large for such small images"},
           // The width, 2^17 * (2^17 - 1) / 2, is negative as an int.
           {"{layers: [{type: dense, units: 131072}, {type: dot_interaction, dimension: 1}]}",
            "a batch of `dot_interaction`"},
           {"{layers: " + list_of(two_devices, 200) + "}", "segments, over the limit"}}) {
    const std::string error = error_of([&, &asked = model] {
      Workspace workspace(job_with(folder, asked), disk(), ignore);
      place(workspace.model(), {}, 1);
    });
    CHECK_HAS(error, complaint);
  }
}

TEST_CASE("size limits: a shard's need covers what it takes, and is refused without room") {
  const Folder folder;
  Workspace workspace(job_with(folder, "{hidden_units: [500, 500]}"), disk(), ignore);
  const Model& model = workspace.model();
  BufferPool pool;
  ThreadTeam team(1);
  const auto taken = static_cast<double>(Shard(model, 0, 1, {true}, pool, team).memory_bytes());
  const MemoryNeed need = shard_memory_need(model, 1, 1);
  CHECK(need.resident_bytes >= taken);
  CHECK(need.resident_bytes < 2 * taken);

  const auto error = [&](const MemoryRoom& room) {
    return error_of([&] { require_memory(model, need, room); });
  };
  CHECK(error({.resident_bytes = 1e9, .mapped_bytes = 1e9}).empty());
  CHECK_HAS(error({.resident_bytes = 1e6, .mapped_bytes = 1e9}), "the machine leaves");
  CHECK_HAS(error({.resident_bytes = 1e9, .mapped_bytes = 1e6}), "`dnn/hiddenlayer_1/kernel`");
}

TEST_CASE("size limits: terabytes of activations end the job with exit code 2") {
  const Folder folder;
  const std::string layers = "{type: dense, units: 1e6}," + list_of("{type: relu}", 4000).substr(1);
  const Run ended = run(job_with(folder, "{layers: [" + layers + "}"));
  CHECK(ended.exit_code == 2);
  CHECK_HAS(ended.log, "more memory");
}

}  // namespace troupe::test
