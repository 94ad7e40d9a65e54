#include <fmt/core.h>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {
namespace {

class Dense final : public DeviceLayer {
 public:
  Dense(int units, Activation activation) : units_(units), affine_{activation} {}

  explicit Dense(Section& section) {
    section.require("units", units_, "The width of its output.", {1, 1 << 24});
    affine_.read(section);
  }

  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    affine_.declare(declaration, {declaration.width(), units_});
    declaration.multiply_adds = static_cast<double>(declaration.width() * units_);
    return {units_};
  }

  void forward(const Pass& pass) const override {
    affine_.forward(pass, pass.inputs[0], pass.output);
  }

  void backward(const Pass& pass) const override {
    const Matrix& dy = pass.output_gradient;
    affine_.backward_to_product(pass, pass.output, dy);
    if (is_wanted(pass.input_gradients[0])) {
      pass.device.multiply({dy, pass.variables[0], pass.input_gradients[0], false, true});
    }
    if (is_wanted(pass.variable_gradients[0])) {
      pass.device.multiply({pass.inputs[0], dy, pass.variable_gradients[0], true});
    }
  }

  std::string summary() const override {
    return fmt::format("dense {}{}", units_, affine_.summary());
  }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return affine_.finish_onnx(graph, from,
                               graph.op("MatMul", {from.inputs[0], from.variables[0]}));
  }

 private:
  int units_ = 1;
  Affine affine_;
};

}  // namespace

void Affine::read(Section& section) {
  section.choose("activation", activation, activation_names(), "Applied to its output.");
  section.read("bias", has_bias, "Whether it adds a bias.");
}

std::string Affine::summary() const {
  return fmt::format(", activation {}{}", activation_names()[static_cast<std::size_t>(activation)],
                     has_bias ? "" : ", no bias");
}

void Affine::declare(Declaration& declaration, Shape kernel) const {
  const std::int64_t outputs = kernel.back();
  const std::int64_t fan_in = static_cast<std::int64_t>(element_count(kernel)) / outputs;
  const std::int64_t taps = fan_in / kernel[kernel.size() - 2];
  declaration.add_variable("kernel", std::move(kernel),
                           Initializer::glorot(fan_in, taps * outputs));
  if (has_bias) declaration.add_variable("bias", {outputs}, Initializer::constant(0));
}

void Affine::forward(const Pass& pass, const Matrix& in, const Matrix& out) const {
  pass.device.multiply({in,
                        pass.variables[0],
                        {out},
                        false,
                        false,
                        has_bias ? pass.variables[1].data : nullptr,
                        activation});
}

void Affine::backward_to_product(const Pass& pass, const Matrix& y, const Matrix& dy) const {
  if (activation != Activation::none) {
    pass.device.run(ops::for_activation<ops::ActivationGradient>(activation, Target{dy}, y, dy));
  }
  if (has_bias && is_wanted(pass.variable_gradients[1])) {
    pass.device.sum_rows(dy, pass.variable_gradients[1]);
  }
}

std::string Affine::finish_onnx(OnnxGraph& graph, const OnnxInputs& from,
                                std::string product) const {
  if (has_bias) product = graph.op("Add", {product, from.variables[1]});
  return activation_to_onnx(graph, activation, product);
}

std::shared_ptr<const Layer> make_dense(int units, Activation activation) {
  return std::make_shared<Dense>(units, activation);
}

void add_dense_layers(Registry& registry) { registry.layers.add<Dense>("dense"); }

}  // namespace troupe
