#include <algorithm>
#include <numbers>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {
namespace {

class ActivationLayer final : public DeviceLayer {
 public:
  explicit ActivationLayer(Activation kind) : kind_(kind) {}

  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override { return declaration.inputs[0]; }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::for_activation<ops::Activate>(kind_, Target{pass.output}, pass.inputs[0]));
  }
  void backward(const Pass& pass) const override {
    pass.device.run(ops::for_activation<ops::ActivationGradient>(
        kind_, pass.input_gradients[0], pass.output, pass.output_gradient));
  }
  std::string summary() const override {
    return activation_names()[static_cast<std::size_t>(kind_)];
  }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return activation_to_onnx(graph, kind_, from.inputs[0]);
  }

 private:
  Activation kind_;
};

class Gelu final : public DeviceLayer {
 public:
  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override { return declaration.inputs[0]; }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::Gelu{{pass.output}, pass.inputs[0]});
  }
  void backward(const Pass& pass) const override {
    pass.device.run(
        ops::GeluGradient{pass.input_gradients[0], pass.inputs[0], pass.output_gradient});
  }
  std::string summary() const override { return "gelu"; }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const std::string& x = from.inputs[0];
    const std::string erf =
        graph.op("Erf", {graph.op("Div", {x, graph.real(std::numbers::sqrt2_v<float>)})});
    return graph.op(
        "Mul", {graph.op("Mul", {x, graph.op("Add", {erf, graph.real(1)})}), graph.real(0.5F)});
  }
};

class Dropout final : public DeviceLayer {
 public:
  explicit Dropout(float rate) : rate_(rate) {}
  explicit Dropout(Section& section) {
    section.require("rate", rate_, "The share of values dropped in training.", below_one);
  }

  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override { return declaration.inputs[0]; }
  void forward(const Pass& pass) const override {
    if (!pass.training) return pass.device.run(ops::Copy{{pass.output}, pass.inputs[0]});
    mask(pass, {pass.output}, pass.inputs[0]);
  }
  void backward(const Pass& pass) const override {
    mask(pass, pass.input_gradients[0], pass.output_gradient);
  }
  std::string summary() const override { return ""; }
  std::string to_onnx(OnnxGraph& /*graph*/, const OnnxInputs& from) const override {
    return from.inputs[0];
  }

 private:
  void mask(const Pass& pass, const Target& out, const Matrix& in) const {
    pass.device.run(ops::Dropout{out, in, rate_, pass.batch_key, pass.layer_key, pass.first_row});
  }

  float rate_ = 0;
};

void require_equal_widths(const Declaration& declaration) {
  declaration.require(std::ranges::all_of(declaration.inputs,
                                          [&](const Shape& shape) {
                                            return element_count(shape) ==
                                                   element_count(declaration.inputs[0]);
                                          }),
                      "needs `inputs` of one size");
}

class Add final : public DeviceLayer {
 public:
  bool takes_several() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    declaration.require(declaration.inputs.size() >= 2, "needs two or more `inputs`");
    require_equal_widths(declaration);
    return declaration.inputs[0];
  }
  void forward(const Pass& pass) const override {
    for (std::size_t i = 0; i < pass.inputs.size(); ++i) {
      pass.device.run(ops::Copy{{pass.output, i > 0}, pass.inputs[i]});
    }
  }
  void backward(const Pass& pass) const override {
    for (const Target& gradient : pass.input_gradients) {
      if (is_wanted(gradient)) pass.device.run(ops::Copy{gradient, pass.output_gradient});
    }
  }
  std::string summary() const override { return "add"; }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return graph.op("Sum", from.inputs);
  }
};

class Multiply final : public DeviceLayer {
 public:
  bool takes_several() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    declaration.require(declaration.inputs.size() == 2, "needs two `inputs`");
    require_equal_widths(declaration);
    return declaration.inputs[0];
  }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::Multiply{{pass.output}, pass.inputs[0], pass.inputs[1]});
  }
  void backward(const Pass& pass) const override {
    for (const std::size_t i : {0, 1}) {
      if (!is_wanted(pass.input_gradients[i])) continue;
      pass.device.run(
          ops::Multiply{pass.input_gradients[i], pass.output_gradient, pass.inputs[1 - i]});
    }
  }
  std::string summary() const override { return "multiply"; }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return graph.op("Mul", from.inputs);
  }
};

}  // namespace

const std::vector<std::string>& activation_names() {
  static const std::vector<std::string> names{"none", "relu", "sigmoid", "tanh"};
  return names;
}

std::string activation_to_onnx(OnnxGraph& graph, Activation activation, const std::string& value) {
  if (activation == Activation::none) return value;
  std::string type = activation_names()[static_cast<std::size_t>(activation)];
  type[0] = static_cast<char>(std::toupper(type[0]));
  return graph.op(type, {value});
}

std::shared_ptr<const Layer> make_dropout(float rate) { return std::make_shared<Dropout>(rate); }
std::shared_ptr<const Layer> make_add() { return std::make_shared<Add>(); }

void add_elementwise_layers(Registry& registry) {
  for (const Activation kind : {Activation::relu, Activation::sigmoid, Activation::tanh}) {
    registry.layers[activation_names()[static_cast<std::size_t>(kind)]] = [kind](Section&) {
      return std::make_shared<ActivationLayer>(kind);
    };
  }
  registry.layers.add<Gelu>("gelu");
  registry.layers.add<Dropout>("dropout");
  registry.layers.add<Add>("add");
  registry.layers.add<Multiply>("multiply");
}

}  // namespace troupe
