// The layers that turn embeddings into DeepFM, DLRM and DCN.

#include <fmt/core.h>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {
namespace {

/// A layer whose input is two or more vectors of one length, side by side.
class FieldLayer : public DeviceLayer {
 public:
  explicit FieldLayer(Section& section) {
    section.require("dimension", dimension_, "The length of each vector in its input.",
                    at_least(1));
  }

 protected:
  std::int64_t count_fields(const Declaration& declaration) const {
    declaration.require(
        declaration.width() % dimension_ == 0 && declaration.width() >= 2L * dimension_,
        fmt::format("needs two or more vectors of length {}, such as `embeddings`", dimension_));
    return declaration.width() / dimension_;
  }
  ops::Fields fields(const Pass& pass) const { return {pass.inputs[0], dimension_}; }
  std::int64_t count_fields(const OnnxInputs& from) const {
    return static_cast<std::int64_t>(element_count(from.shapes[0])) / dimension_;
  }
  std::string fields(OnnxGraph& graph, const OnnxInputs& from) const {
    return graph.reshape(from.inputs[0], {count_fields(from), dimension_});
  }

  int dimension_ = 1;
};

class FactorizationMachine final : public FieldLayer {
 public:
  using FieldLayer::FieldLayer;

  Shape declare(Declaration& declaration) const override {
    declaration.multiply_adds = 2.0 * dimension_ * static_cast<double>(count_fields(declaration));
    return {1};
  }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::FactorizationMachine{{pass.output}, fields(pass)});
  }
  void backward(const Pass& pass) const override {
    pass.device.run(ops::FactorizationMachineGradient{pass.input_gradients[0], fields(pass),
                                                      pass.output_gradient});
  }
  std::string summary() const override { return fmt::format("fm {}", dimension_); }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const auto norm = [&](const std::string& x) {
      return graph.sum(graph.op("Mul", {x, x}), 1, true);
    };
    const std::string twice =
        graph.op("Sub", {norm(graph.sum(fields(graph, from), 1, false)), norm(from.inputs[0])});
    return graph.op("Mul", {twice, graph.real(0.5F)});
  }
};

class DotInteraction final : public FieldLayer {
 public:
  using FieldLayer::FieldLayer;

  Shape declare(Declaration& declaration) const override {
    const std::int64_t count = count_fields(declaration);
    const std::int64_t pairs = count * (count - 1) / 2;
    declaration.multiply_adds = static_cast<double>(pairs * dimension_);
    return {pairs};
  }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::DotInteraction{{pass.output}, fields(pass)});
  }
  void backward(const Pass& pass) const override {
    pass.device.run(
        ops::DotInteractionGradient{pass.input_gradients[0], fields(pass), pass.output_gradient});
  }
  std::string summary() const override { return fmt::format("dot_interaction {}", dimension_); }
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const std::string x = fields(graph, from);
    const std::string all =
        graph.op("MatMul", {x, graph.op("Transpose", {x}, {{"perm", Shape{0, 2, 1}}})});
    Shape pairs;
    for (std::int64_t i = 1; i < count_fields(from); ++i) {
      for (std::int64_t j = 0; j < i; ++j) pairs.push_back(i * count_fields(from) + j);
    }
    return graph.op("Gather", {graph.flatten(all), graph.integers(pairs)},
                    {{"axis", std::int64_t{1}}});
  }
};

/// DCN's second form: x0 * (x W + b) + x, for inputs [x0, x]. One input is both.
class Cross final : public DeviceLayer {
 public:
  bool takes_several() const override { return true; }

  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    const std::int64_t width = declaration.width();
    declaration.require(
        declaration.inputs.size() <= 2 && declaration.width(declaration.inputs.size() - 1) == width,
        "needs one input, or two of one size: the first layer's and the last's");
    affine_.declare(declaration, {width, width});
    declaration.kept_per_row = declaration.workspace_per_row = width;
    declaration.multiply_adds = static_cast<double>(width * width);
    return {width};
  }

  void forward(const Pass& pass) const override {
    affine_.forward(pass, pass.inputs.back(), pass.kept);
    pass.device.run(ops::Copy{{pass.output}, pass.inputs.back()});
    pass.device.run(ops::Multiply{{pass.output, true}, pass.inputs.front(), pass.kept});
  }

  void backward(const Pass& pass) const override {
    Device& device = pass.device;
    const Matrix& dy = pass.output_gradient;
    const Matrix inner = Matrix::packed(pass.workspace, dy.rows, dy.cols);
    device.run(ops::Multiply{{inner}, dy, pass.inputs.front()});
    affine_.backward_to_product(pass, pass.kept, inner);
    if (is_wanted(pass.variable_gradients[0])) {
      device.multiply({pass.inputs.back(), inner, pass.variable_gradients[0], true});
    }
    if (is_wanted(pass.input_gradients.front())) {
      device.run(ops::Multiply{pass.input_gradients.front(), dy, pass.kept});
    }
    const Target& dx = pass.input_gradients.back();
    if (!is_wanted(dx)) return;
    device.run(ops::Copy{{dx.matrix, dx.accumulate || pass.inputs.size() == 1}, dy});
    device.multiply({inner, pass.variables[0], {dx.matrix, true}, false, true});
  }

  std::string summary() const override { return "cross"; }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const std::string& x = from.inputs.back();
    const std::string inner =
        affine_.finish_onnx(graph, from, graph.op("MatMul", {x, from.variables[0]}));
    return graph.op("Add", {graph.op("Mul", {from.inputs.front(), inner}), x});
  }

 private:
  Affine affine_;
};

}  // namespace

void add_interaction_layers(Registry& registry) {
  registry.layers.add<FactorizationMachine>("fm");
  registry.layers.add<DotInteraction>("dot_interaction");
  registry.layers.add<Cross>("cross");
}

}  // namespace troupe
