#pragma once

#include <span>
#include <string>

#include "kernels/device.hpp"
#include "model/variables/variable.hpp"

namespace troupe {

class OnnxGraph;

/// What a layer needs, given the shapes of one example's inputs.
struct Declaration {
  std::string name;
  std::string where;
  std::vector<Shape> inputs;

  std::vector<Variable> variables;
  std::size_t kept_per_row = 0;  ///< Floats that the forward pass leaves for the backward pass.
  std::size_t workspace_per_row = 0;  ///< Floats that a pass may overwrite: so many for each row,
  std::size_t workspace = 0;          ///< and so many more.
  std::size_t gpu_workspace_per_row = 0;  ///< If a GPU needs more.
  double multiply_adds = 0;               ///< For one example's forward pass.

  std::int64_t width(std::size_t input = 0) const {
    return static_cast<std::int64_t>(element_count(inputs[input]));
  }
  Variable& add_variable(const std::string& suffix, Shape shape, Initializer initializer);
  /// Unless `fine`, throws an InputError that names the layer and its inputs' shapes.
  void require(bool fine, const std::string& problem) const;
};

/// Some rows of a batch on their way through one layer. Matrices are packed, with a row for each
/// example; a variable's last axis is its columns.
struct Pass {
  Device& device;
  bool training;
  int first_row;  ///< In the batch.
  int batch_rows;
  const std::uint64_t* batch_key;  ///< In device memory; differs with each batch.
  std::uint64_t layer_key;

  std::span<const Shape> shapes;  ///< Of the inputs.
  std::span<const Matrix> inputs;
  std::span<const Matrix> variables;
  Matrix output;
  Matrix kept;
  float* workspace;

  // A gradient that is not wanted has null data. Write them in order: an input may be there twice.
  Matrix output_gradient;  ///< The layer may overwrite it.
  std::span<const Target> input_gradients;
  std::span<const Target> variable_gradients;

  int rows() const { return output.rows; }
};

inline bool is_wanted(const Target& gradient) { return gradient.matrix.data != nullptr; }

/// The ONNX values that a layer computes from. Each input is [examples, width].
struct OnnxInputs {
  std::span<const Shape> shapes;
  std::vector<std::string> inputs;
  std::vector<std::string> variables;
};

/// One kind of layer with its settings. It has no state: buffers come with each pass.
class Layer {
 public:
  virtual ~Layer() = default;

  /// Returns the shape of one example's output.
  virtual Shape declare(Declaration& declaration) const = 0;
  virtual void forward(const Pass& pass) const = 0;
  virtual void backward(const Pass& pass) const = 0;

  /// The settings that a trained model depends on, in words. Checkpoints are compared by it, so it
  /// must stay the same from release to release. Empty if the layer does nothing outside training.
  virtual std::string summary() const = 0;

  /// If not, several inputs are first joined side by side.
  virtual bool takes_several() const { return false; }
  /// Whether it works on an input of any width, so that inference may add features of its own.
  virtual bool takes_any_width() const { return false; }
  /// True for a layer that calls only the Device, and never touches a Matrix's floats itself.
  virtual bool runs_on_gpu() const { return false; }
  /// A layer that does its work and that of the `next` in one go on this device, or null. That one
  /// gets the inputs and variables of this, and the output of the next.
  virtual std::shared_ptr<const Layer> fused_with(const Layer& /*next*/, Device& /*device*/) const {
    return nullptr;
  }
  /// Returns its output, as [examples, width]; empty if ONNX cannot express the layer.
  virtual std::string to_onnx(OnnxGraph& /*graph*/, const OnnxInputs& /*from*/) const { return ""; }
};

}  // namespace troupe
