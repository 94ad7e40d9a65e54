#include <numeric>
#include <set>

#include "kernels/cpu/cpu_device.hpp"
#include "model/features/input_layer.hpp"
#include "model/graph/engine.hpp"
#include "model/workspace.hpp"
#include "tests/conformance/conformance.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

constexpr int rows = 11;

struct Images final : ArraySource {
  Arrays load() const override {
    Random random(3);
    Arrays arrays{{7, 6, 2}, random_floats(random, std::size_t{rows} * 7 * 6 * 2)};
    for (int row = 0; row < rows; ++row) arrays.labels.push_back(static_cast<float>(row % 2));
    return arrays;
  }
  std::string identity() const override { return "images"; }
};

// Each tested layer follows one with variables, whose gradients then test its own.
const std::string dense = "{type: dense, name: a, units: 12}, ";
const std::string pair = dense + "{type: dense, name: b, units: 12, inputs: features}, ";
const std::string conv = "{type: conv2d, filters: 3, padding: same}, ";

const std::vector<std::string> networks{
    "layers: [" + dense +
        "{type: dense, units: 5, activation: relu}, {type: dense, units: 70, activation: tanh, "
        "bias: false}, {type: dense, units: 3, activation: sigmoid}]",
    "layers: [" + dense + "{type: relu}]",
    "layers: [" + dense + "{type: sigmoid}, {type: tanh}, {type: gelu}]",
    "layers: [" + dense + "{type: dropout, rate: 0.3}]",
    "layers: [" + pair + "{type: add, inputs: [a, b, a]}]",
    "layers: [" + pair +
        "{type: multiply, inputs: [a, b]}, {type: multiply, inputs: [multiply, multiply]}]",
    "layers: [" + pair + "{type: concat, inputs: [b, a, b]}]",
    "layers: [" + dense + "{type: fm, dimension: 4}]",
    "layers: [" + dense + "{type: dot_interaction, dimension: 3}]",
    "layers: [" + pair + "{type: cross, inputs: [a, b]}]",
    "layers: [" + dense + "{type: batch_norm}, {type: tanh}]",
    "layers: [" + dense + "{type: layer_norm}, {type: tanh}]",
    "layers: [" + dense +
        "{type: reshape, shape: [3, 2, 2]}, {type: conv2d, filters: 2, kernel_size: 2}, {type: "
        "flatten}]",
    "layers: [" + conv +
        "{type: conv2d, filters: 17, kernel_size: [3, 2], strides: 2, padding: same, activation: "
        "tanh}]",
    "layers: [" + conv + "{type: max_pool}]",
    "layers: [" + conv +
        "{type: conv2d, filters: 70, kernel_size: [2, 4], padding: same, activation: tanh}]",
    "layers: [" + conv +
        "{type: conv2d, filters: 5, kernel_size: [2, 3], activation: tanh}, {type: max_pool}]",
    "layers: [" + conv + "{type: tanh}, {type: max_pool}]",
    "layers: [" + dense + "{type: reshape, shape: [2, 2, 3]}, {type: max_pool}]",
    "layers: [" + conv + "{type: max_pool, pool_size: 3, strides: 2, padding: same}]",
    "layers: [" + conv +
        "{type: average_pool, pool_size: 3, strides: [2, 1], padding: same}, {type: batch_norm}, "
        "{type: tanh}]",
    "layers: [" + dense + "{type: tanh}], head: {type: regressor, normalize: none}",
    "layers: [" + dense + "{type: tanh}], head: {type: classifier, classes: 37}",
    "layers: [" + dense +
        "{type: tanh}], head: [{name: one, classes: 3}, {name: two, inputs: a, weight: 0.4}]",
    // Over a million weights, so that a card overlaps its copies and replays nothing.
    "hidden_units: [1100, 1000], activation: tanh"};

/// One batch through a whole model.
class Runner {
 public:
  Runner(Workspace& workspace, Device& device)
      : model_(workspace.model()), input_(model_, team_, 1) {
    std::vector<NodeId> nodes(model_.nodes.size() - model_.first_layer());
    std::iota(nodes.begin(), nodes.end(), model_.first_layer());
    engine_.emplace(model_, nodes, device, rows, true);
    for (std::size_t row = 0; row < rows; ++row)
      input_.batch().rows.push_back({workspace.training_data().resident().get(), row});
    input_.plan();
  }

  struct Result {
    double loss;
    std::vector<std::vector<float>> gradients;
  };

  Result run(std::vector<std::vector<float>> weights, int micro_batches = 1) {
    for (std::size_t v = 0; v < weights.size(); ++v)
      engine_->set_values(v, 0, {nullptr, weights[v].data(), weights[v].size() * sizeof(float)});
    std::vector<float> gradients(engine_->gradient_floats());
    engine_->begin(rows, 42, gradients.data());
    std::vector<std::vector<float>> sources(model_.first_layer());
    for (NodeId id = 0; id < model_.first_layer(); ++id) {
      if (!engine_->uses(id)) continue;
      sources[id].resize(std::size_t{rows} * model_.nodes[id].width());
      input_.fill(id, {}, Matrix::packed(sources[id].data(), rows, model_.nodes[id].width()));
      engine_->set_input(id, {0, rows}, sources[id].data());
    }
    for (int part = 0; part < micro_batches; ++part) {
      engine_->forward(micro_batch(rows, micro_batches, part));
      engine_->backward(micro_batch(rows, micro_batches, part));
    }
    Result result{engine_->finish(pool_).value()};
    for (std::size_t v = 0; v < weights.size(); ++v) {
      const float* first = &gradients[engine_->gradient_offset(v)];
      result.gradients.emplace_back(first, first + weights[v].size());
    }
    return result;
  }

 private:
  const Model& model_;
  ThreadTeam team_{1};
  BufferPool pool_;
  InputLayer input_;
  std::optional<Engine> engine_;
};

void check_by_differences(Runner& runner, const Model& model,
                          const std::vector<std::vector<float>>& weights, Random& random) {
  const auto gradients = runner.run(weights).gradients;
  for (std::size_t v = 0; v < weights.size(); ++v) {
    if (model.variables[v].role == Variable::Role::statistic) continue;
    const auto direction = random_floats(random, weights[v].size());
    const double slope =
        std::inner_product(direction.begin(), direction.end(), gradients[v].begin(), 0.0);
    const auto loss_at = [&](float step) {
      auto moved = weights;
      for (std::size_t i = 0; i < direction.size(); ++i) moved[v][i] += step * direction[i];
      return runner.run(moved).loss;
    };
    // A kink of ReLU or max may lie close by, but hardly on both sides.
    double error = INFINITY;
    for (const auto& [from, to] : {std::pair(-3e-3F, 3e-3F), {-3e-4F, 0.0F}, {0.0F, 3e-4F}}) {
      error = std::min(error, std::abs((loss_at(to) - loss_at(from)) / (to - from) - slope));
    }
    INFO(model.variables[v].name, ", slope ", slope);
    CHECK(error < 3e-4 + 5e-3 * std::abs(slope));
  }
}

void check_alike(const Runner::Result& got, const Runner::Result& wanted) {
  CHECK(got.loss == doctest::Approx(wanted.loss).epsilon(1e-5));
  for (std::size_t v = 0; v < got.gradients.size(); ++v)
    CHECK(distance(got.gradients[v], wanted.gradients[v]) < 2e-5);
}

}  // namespace

void check_layers(const MakeDevice& make_device) {
  Registry registry = Registry::built_in();
  registry.sources.add<Images>("images");
  ThreadTeam team(1);
  const auto plainest = make_cpu_device(team, *supported_cpu_kernels().front());
  std::set<std::string> tested;
  for (const std::string& network : networks) {
    INFO(network);
    const Folder folder;
    Workspace workspace(
        folder.job("data: {train: {type: images}}\nmodel: {" + network + "}", {}, registry), disk(),
        ignore);
    Random random(5);
    std::vector<std::vector<float>> weights;
    for (const Variable& variable : workspace.model().variables) {
      const float scale = variable.initializer.kind == Initializer::Kind::constant
                              ? 0.7F
                              : variable.initializer.scale;
      for (float& value : weights.emplace_back(random_floats(random, variable.size())))
        value *= scale;
    }
    const auto device = make_device();
    Runner runner(workspace, *device);
    Runner reference(workspace, *plainest);
    check_by_differences(runner, workspace.model(), weights, random);
    check_alike(runner.run(weights), reference.run(weights));
    // Batch norm takes its statistics from each micro-batch.
    const int parts = network.find("batch_norm") == std::string::npos ? 1 : 3;
    for (int round = 0; round < 3; ++round)
      check_alike(runner.run(weights, 3), reference.run(weights, parts));
    for (const std::string& type : registry.layers.types()) {
      if (network.find("type: " + type) != std::string::npos) tested.insert(type);
    }
  }
  CHECK(tested.size() == registry.layers.size());
}

}  // namespace troupe::test
