#include "model/graph/placement.hpp"

#include "model/variables/sharding.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

struct Planned {
  explicit Planned(const std::vector<std::string>& changes)
      : path(folder.write("shop.csv", shop_table(20))),
        workspace(folder.job(dense_job, changes), disk(), ignore) {}

  Folder folder;
  std::string path;
  Workspace workspace;
  const Model& model = workspace.model();
};

WorkerDevices devices(const std::string& option, int cards, int rank = 0, int peers = 1) {
  const GpuSurvey survey{std::vector<Gpu>(cards, {"card", std::size_t{1} << 30U}), "no driver"};
  return assign_devices(
      option, [&] { return GpuSurvey(survey); }, rank, peers);
}

}  // namespace

TEST_CASE("device strings read as in TensorFlow, and an inner scope wins field by field") {
  CHECK(parse_device_name("/GPU:1").text() == "/device:GPU:1");
  CHECK(parse_device_name("/device:CPU:2/replica:0/task:1/job:worker").text() ==
        "/job:worker/task:1/device:CPU:2");
  CHECK(parse_device_name("/gpu:*").within(parse_device_name("/task:3/gpu:2")).text() ==
        "/job:worker/task:3/device:GPU:2");
  CHECK_HAS(error_of([] { parse_device_name("/device:TPU:0"); }), "unknown part");
}

TEST_CASE("the trainers of a host get different cards, unless told otherwise") {
  CHECK(devices("", 4, 1, 2).gpus.at(0).index == 2);
  CHECK(devices("", 4, 1, 2).gpus.size() == 2);
  CHECK(devices("", 2, 3, 4).gpus.at(0).index == 1);
  CHECK(devices("gpu:3", 4).gpus.at(0).index == 3);
  CHECK(devices("gpu:1=gpu:0,gpu:2=gpu:0", 1).gpus.at(2).index == 0);
  CHECK(devices("cpu", 4).gpus.empty());
  CHECK_HAS(error_of([] { devices("gpu:1", 1); }), "shows only 1");
}

TEST_CASE("soft placement says what it moved, and strict placement refuses") {
  const Planned soft({"model.device=/gpu:1"});
  const Segment segment = place(soft.model, devices("", 0), 1).segments.at(0);
  CHECK(bind(soft.model, segment, devices("", 2)).device == PhysicalDevice{DeviceType::gpu, 1});
  CHECK_HAS(bind(soft.model, segment, devices("", 0)).notice,
            "from /device:GPU:1 to /device:CPU:0");
  const Planned strict({"model.device=/gpu:1", "model.placement=strict"});
  const std::string error = error_of([&] { bind(strict.model, segment, devices("", 1)); });
  CHECK_HAS(error, "dnn/hiddenlayer_0");
  CHECK_HAS(error, "the devices here are /device:CPU:n, /device:GPU:0");
}

TEST_CASE("`device: auto` balances the segments, within each device's memory") {
  const std::string deep =
      "model={device: auto, hidden_units: [512, 512, 512, 512, 512, 512, 512]}";
  const Planned planned({deep});
  const auto segments = place(planned.model, devices("cpu:0,cpu:1,cpu:2", 0), 1).segments;
  REQUIRE(segments.size() == 3);
  for (const Segment& segment : segments) {
    CHECK(std::ranges::count_if(segment.nodes, [&](NodeId id) {
            return planned.model.nodes[id].declared.multiply_adds == 512 * 512;
          }) == 2);
  }
  const Planned tight({deep, "model.device_memory_mb=3"});
  CHECK_HAS(error_of([&] { place(tight.model, devices("cpu:0,cpu:1", 0), 1); }), "cannot fit");
}

TEST_CASE("slices cover each variable once, and load the ps within a tenth of the mean") {
  Random random(1);
  for (int round = 0; round < 30; ++round) {
    std::string widths = "model.hidden_units=[700, 900";
    for (int count = draw(random, 0, 12); count > 0; --count)
      widths += fmt::format(", {}", draw(random, 1, 1 << draw(random, 3, 11)));
    const Planned planned({widths + "]"});
    std::vector<std::size_t> loads(draw(random, 1, 8));
    std::vector<std::size_t> covered(planned.model.variables.size());
    std::size_t total = 0;
    for (const Slice& slice : slice_variables(planned.model, loads.size())) {
      CHECK(std::exchange(covered[slice.variable], slice.first + slice.count) == slice.first);
      loads.at(slice.ps) += slice.count;
      total += slice.count;
    }
    for (std::size_t v = 0; v < covered.size(); ++v)
      CHECK(covered[v] == planned.model.variables[v].size());
    CHECK(std::ranges::max(loads) * loads.size() * 10 < total * 11);
  }
}

}  // namespace troupe::test
