// The whole `troupe` command line, with a layer, a loss, a metric, an optimizer and a data source
// of its own. custom_parts.yaml uses them all.
#include <cmath>
#include <troupe/troupe.hpp>

/// sin(frequency * x), with a frequency learned for each column.
class Sine final : public troupe::Layer {
 public:
  troupe::Shape declare(troupe::Declaration& layer) const override {
    layer.add_variable("frequency", {layer.width()}, troupe::Initializer::constant(3));
    return layer.inputs[0];
  }

  void forward(const troupe::Pass& pass) const override {
    for (int r = 0; r < pass.rows(); ++r) {
      for (int c = 0; c < pass.output.cols; ++c)
        pass.output(r, c) = std::sin(pass.variables[0](0, c) * pass.inputs[0](r, c));
    }
  }

  void backward(const troupe::Pass& pass) const override {
    const troupe::Target& of_input = pass.input_gradients[0];
    const troupe::Target& of_frequency = pass.variable_gradients[0];
    for (int c = 0; c < pass.output.cols; ++c) {
      const float frequency = pass.variables[0](0, c);
      float total = 0;
      for (int r = 0; r < pass.rows(); ++r) {
        const float x = pass.inputs[0](r, c);
        const float slope = pass.output_gradient(r, c) * std::cos(frequency * x);
        if (troupe::is_wanted(of_input)) of_input.store(r, c, slope * frequency);
        total += slope * x;
      }
      if (troupe::is_wanted(of_frequency)) of_frequency.store(0, c, total);
    }
  }

  std::string summary() const override { return "sine"; }
};

class Huber final : public troupe::ScalarHead {
 public:
  explicit Huber(troupe::Section& keys) {
    keys.read("delta", delta_, "Where the loss turns linear.", troupe::above_zero);
  }

  Loss loss_at(double logit, double label) const override {
    const double slope = std::clamp<double>(logit - label, -delta_, delta_);
    return {slope * (logit - label - slope / 2), slope};
  }

 private:
  float delta_ = 1;
};

/// Moves each weight by the sign of its smoothed gradient.
class Signum final : public troupe::ElementOptimizer {
 public:
  std::vector<troupe::Slot> slots() const override { return {{"momentum"}}; }

  float step(float weight, float gradient, float rate, std::span<float> slots) const override {
    slots[0] = std::lerp(gradient, slots[0], 0.9F);
    return weight - std::copysign(rate, slots[0]);
  }
};

class Wave final : public troupe::ArraySource {
 public:
  explicit Wave(troupe::Section& keys) {
    keys.require("points", points_, "How many there are.", {1, 1e8});
  }

  troupe::Arrays load() const override {
    troupe::Arrays arrays{.shape = {1}};
    for (int i = 0; i < points_; ++i) {
      arrays.values.push_back(4 * static_cast<float>(i) / static_cast<float>(points_) - 2);
      arrays.labels.push_back(std::sin(4 * arrays.values.back()));
    }
    return arrays;
  }

  std::string identity() const override { return std::to_string(points_) + " points of a wave"; }

 private:
  int points_ = 0;
};

int main(int argc, char** argv) {
  troupe::Program program;
  program.registry.layers.add<Sine>("sine");
  program.registry.heads.add<Huber>("huber");
  program.registry.optimizers.add<Signum>("signum");
  program.registry.sources.add<Wave>("wave");
  program.registry.metrics["close"] = [] {
    return std::make_unique<troupe::MeanMetric>("close", [](const troupe::Outcome& outcome) {
      return std::abs(outcome.predictions[0] - outcome.label) < 0.05 ? 1.0 : 0.0;
    });
  };
  return program.main(argc, argv);
}
