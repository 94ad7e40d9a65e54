#include "tests/support/training.hpp"

#include <sstream>

#include "actors/process.hpp"
#include "model/results/evaluate.hpp"
#include "model/results/predict.hpp"

namespace troupe::test {
namespace {

template <class Use>
auto with_model(const Job& job, Use use) {
  Workspace workspace(job, disk(), ignore);
  return use(*TrainedModel::load(workspace, 2, ignore));
}

const std::string shop_data = R"(
data: {train: shop.csv, label: y}
train: {batch_size: 16}
)";

}  // namespace

Run run(const Job& job, const ClusterShape& shape, HostOptions options) {
  std::mutex mutex;
  Run result{};
  const Log log = [&](std::string_view line) {
    const std::lock_guard lock(mutex);
    result.log.append(line).push_back('\n');
  };
  if (options.devices.empty()) options.devices = "cpu";
  const Cluster cluster = shape.make(options.extensions);
  result.exit_code =
      Process(job, cluster, std::nullopt, {.host = std::move(options), .log = log}).wait();
  return result;
}

Variables train(const Job& job, const ClusterShape& shape, HostOptions options) {
  const Run result = run(job, shape, std::move(options));
  REQUIRE_MESSAGE(result.exit_code == 0, result.log);
  return variables_of(job);
}

Variables variables_of(const Job& job) {
  return with_model(job, [](TrainedModel& trained) { return trained.read_all(); });
}

MetricValues metrics_of(const Job& job) {
  return with_model(job, [&](TrainedModel& trained) {
    return evaluate(trained, job.evaluation.sets.at(0), ignore).metrics;
  });
}

std::string predictions_of(const Job& job, const DataSet& data,
                           const std::vector<std::string>& keep) {
  return with_model(job, [&](TrainedModel& trained) {
    std::ostringstream text;
    write_predictions(trained, data, keep, text, ignore);
    return text.str();
  });
}

std::vector<float> predicted_numbers(const Job& job, const DataSet& data) {
  std::istringstream lines(predictions_of(job, data));
  std::string line;
  std::getline(lines, line);
  const bool has_class = line.starts_with("class");
  std::vector<float> numbers;
  while (std::getline(lines, line)) {
    std::istringstream cells(has_class ? line.substr(line.find(',') + 1) : line);
    for (std::string cell; std::getline(cells, cell, ',');) numbers.push_back(std::stof(cell));
  }
  return numbers;
}

const std::string dense_job = shop_data + R"(
features: [{type: numeric, column: [x0, x1, x2, x3]}]
model: {hidden_units: [130, 70], dropout: 0.1}
)";

const std::string embedding_job = shop_data + R"(
features:
  - {type: numeric, column: [x0, x1, x2], wide: true}
  - {type: vocabulary, column: shop, embedding: 5, wide: true}
  - {type: hashed, column: tags, separator: "|", growing: true, embedding: 3}
  - {type: crossed, columns: [shop, tags], buckets: 300, wide: true}
model: {hidden_units: [9]}
optimizer: {type: adam, learning_rate: 0.01}
wide_optimizer: {type: ftrl}
)";

const std::string two_task_job = shop_data + R"(
features:
  - {type: numeric, column: [x0, x1, x2, x3]}
  - {type: vocabulary, column: shop, embedding: 4}
model:
  layers:
    - {type: dense, name: first, units: 12, activation: tanh}
    - {type: dropout, rate: 0.2}
    - {type: dense, name: second, units: 12, activation: relu, device: "/job:worker/task:1"}
    - {type: add, inputs: [first, second], device: "/job:worker/task:1/device:CPU:1"}
  head: {device: "/job:worker/task:1/device:CPU:1"}
)";

}  // namespace troupe::test
