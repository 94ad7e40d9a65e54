#pragma once

// The built-in layers that the rest of the model adds by itself, and what they share.

#include <memory>

#include "model/graph/layer.hpp"

namespace troupe {

class Section;

constexpr int most_classes = 1'000'000;

/// A layer that works through the Device alone.
class DeviceLayer : public Layer {
 public:
  bool runs_on_gpu() const final { return true; }
};

struct ColumnRange {
  int first;
  int count;
};

std::shared_ptr<const Layer> make_dense(int units, Activation activation);
std::shared_ptr<const Layer> make_dropout(float rate);
std::shared_ptr<const Layer> make_batch_norm(float momentum);
std::shared_ptr<const Layer> make_add();
std::shared_ptr<const Layer> make_concat();
std::shared_ptr<const Layer> make_select(std::vector<ColumnRange> ranges);

const std::vector<std::string>& activation_names();
std::string activation_to_onnx(OnnxGraph& graph, Activation activation, const std::string& value);

/// The settings and steps that dense and convolutional layers share: a kernel, then perhaps a
/// bias, then an activation.
struct Affine {
  Activation activation = Activation::none;
  bool has_bias = true;

  void read(Section& section);
  std::string summary() const;
  void declare(Declaration& declaration, Shape kernel) const;

  void forward(const Pass& pass, const Matrix& in, const Matrix& out) const;
  /// Takes `dy` back through the activation in place, and gives the bias its gradient.
  void backward_to_product(const Pass& pass, const Matrix& y, const Matrix& dy) const;
  std::string finish_onnx(OnnxGraph& graph, const OnnxInputs& from, std::string product) const;
};

}  // namespace troupe
