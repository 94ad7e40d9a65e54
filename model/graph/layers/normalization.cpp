// Both layers work along the last axis, with Keras's names and defaults.

#include <fmt/core.h>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {
namespace {

class NormLayer : public DeviceLayer {
 public:
  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    const Shape channels{declaration.inputs[0].back()};
    declaration.add_variable("gamma", channels, Initializer::constant(1));
    declaration.add_variable("beta", channels, Initializer::constant(0));
    declaration.workspace_per_row = declaration.width();
    return declaration.inputs[0];
  }

 protected:
  enum Index : std::uint8_t { gamma, beta, moving_mean, moving_variance };

  void read_epsilon(Section& section) {
    section.read("epsilon", epsilon_, "Added to the variance.", above_zero);
  }
  static Matrix by_channel(const Pass& pass, const Matrix& matrix) {
    return matrix.with_cols(pass.variables[gamma].cols);
  }
  static Matrix workspace(const Pass& pass) {
    return by_channel(pass, Matrix::packed(pass.workspace, pass.rows(), pass.output.cols));
  }

  float epsilon_ = 1e-3F;
};

class BatchNorm final : public NormLayer {
 public:
  explicit BatchNorm(float momentum) : momentum_(momentum) {}
  explicit BatchNorm(Section& section) {
    section.read("momentum", momentum_, "Of the moving mean and variance.", below_one);
    read_epsilon(section);
  }

  Shape declare(Declaration& declaration) const override {
    Shape shape = NormLayer::declare(declaration);
    for (const auto& [name, start] : {std::pair("moving_mean", 0.0F), {"moving_variance", 1.0F}}) {
      Variable& moving =
          declaration.add_variable(name, {shape.back()}, Initializer::constant(start));
      moving.role = Variable::Role::statistic;
      moving.momentum = momentum_;
    }
    declaration.kept_per_row = 4 * shape.back();
    return shape;
  }

  void forward(const Pass& pass) const override {
    if (uses_batch(pass)) measure(pass);
    pass.device.run(ops::BatchNorm{{by_channel(pass, pass.output)},
                                   standardized(pass),
                                   pass.variables[gamma].data,
                                   pass.variables[beta].data});
  }

  void backward(const Pass& pass) const override {
    Device& device = pass.device;
    const Matrix dy = by_channel(pass, pass.output_gradient);
    const Matrix sum_dy = note(pass, 2);
    const Matrix sum_dy_y = note(pass, 3);
    device.sum_rows(dy, {sum_dy});
    device.run(ops::TimesStandardized{{workspace(pass)}, standardized(pass), dy});
    device.sum_rows(workspace(pass), {sum_dy_y});
    for (const auto& [index, sum] : {std::pair(gamma, sum_dy_y), {beta, sum_dy}}) {
      if (is_wanted(pass.variable_gradients[index]))
        device.run(ops::Copy{pass.variable_gradients[index], sum});
      if (!uses_batch(pass)) device.run(ops::Fill{{sum}, 0});
    }
    if (!is_wanted(pass.input_gradients[0])) return;
    device.run(ops::BatchNormGradient{pass.input_gradients[0].with_cols(dy.cols),
                                      standardized(pass), dy, pass.variables[gamma].data,
                                      sum_dy.data, sum_dy_y.data});
  }

  std::string summary() const override { return fmt::format("batch_norm, epsilon {}", epsilon_); }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const auto& v = from.variables;
    const std::string root =
        graph.op("Sqrt", {graph.op("Add", {v[moving_variance], graph.real(epsilon_)})});
    const std::string centered =
        graph.op("Sub", {graph.reshape(from.inputs[0], from.shapes[0]), v[moving_mean]});
    return graph.flatten(
        graph.op("Add", {graph.op("Mul", {centered, graph.op("Div", {v[gamma], root})}), v[beta]}));
  }

 private:
  /// With its statistics frozen it behaves as in evaluation, as in Keras.
  static bool uses_batch(const Pass& pass) {
    return pass.training && is_wanted(pass.variable_gradients[moving_mean]);
  }

  /// One of four values for each channel, kept in the first of these rows.
  static Matrix note(const Pass& pass, int index) {
    return by_channel(pass, pass.kept).row_range(index, 1);
  }

  ops::Standardized standardized(const Pass& pass) const {
    const bool own = uses_batch(pass);
    return {by_channel(pass, pass.inputs[0]),
            (own ? note(pass, 0) : pass.variables[moving_mean]).data,
            (own ? note(pass, 1) : pass.variables[moving_variance]).data, epsilon_};
  }

  static void measure(const Pass& pass) {
    Device& device = pass.device;
    const Matrix in = by_channel(pass, pass.inputs[0]);
    const auto count = static_cast<float>(in.rows);
    const auto average = [&](const Matrix& values, const Matrix& result, Index moving,
                             float correction) {
      device.sum_rows(values, {result});
      device.run(ops::Copy{{result}, result, 1 / count});
      const float share = static_cast<float>(pass.rows()) / static_cast<float>(pass.batch_rows);
      if (!is_wanted(pass.variable_gradients[moving])) return;
      device.run(ops::Copy{pass.variable_gradients[moving], result, share * correction});
    };
    average(in, note(pass, 0), moving_mean, 1);
    device.run(ops::SquaredDeviation{{workspace(pass)}, in, note(pass, 0).data});
    // Keras applies Bessel's correction to images only.
    const bool corrects = pass.shapes[0].size() == 3 && count > 1;
    average(workspace(pass), note(pass, 1), moving_variance, corrects ? count / (count - 1) : 1);
  }

  float momentum_ = 0.99F;
};

class LayerNorm final : public NormLayer {
 public:
  explicit LayerNorm(Section& section) { read_epsilon(section); }

  void forward(const Pass& pass) const override {
    pass.device.run(ops::LayerNorm{{by_channel(pass, pass.output)},
                                   by_channel(pass, pass.inputs[0]),
                                   pass.variables[gamma].data,
                                   pass.variables[beta].data,
                                   epsilon_});
  }

  void backward(const Pass& pass) const override {
    const Matrix dy = by_channel(pass, pass.output_gradient);
    pass.device.run(ops::LayerNormGradient{{workspace(pass)},
                                           pass.input_gradients[0].with_cols(dy.cols),
                                           by_channel(pass, pass.inputs[0]),
                                           dy,
                                           pass.variables[gamma].data,
                                           epsilon_});
    for (const auto& [index, terms] : {std::pair(gamma, workspace(pass)), {beta, dy}}) {
      if (is_wanted(pass.variable_gradients[index]))
        pass.device.sum_rows(terms, pass.variable_gradients[index]);
    }
  }

  std::string summary() const override { return fmt::format("layer_norm, epsilon {}", epsilon_); }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return graph.flatten(graph.op("LayerNormalization",
                                  {graph.reshape(from.inputs[0], from.shapes[0]),
                                   from.variables[gamma], from.variables[beta]},
                                  {{"epsilon", epsilon_}}));
  }
};

}  // namespace

std::shared_ptr<const Layer> make_batch_norm(float momentum) {
  return std::make_shared<BatchNorm>(momentum);
}

void add_normalization_layers(Registry& registry) {
  registry.layers.add<BatchNorm>("batch_norm");
  registry.layers.add<LayerNorm>("layer_norm");
}

}  // namespace troupe
