#pragma once

#include "model/features/encoding.hpp"
#include "model/graph/layer.hpp"
#include "model/results/metric.hpp"

namespace troupe {

/// What is made of a model's logits: a loss to train on, predictions and metrics.
class Head {
 public:
  virtual ~Head() = default;

  virtual int logits() const = 0;
  /// Fills `terms.losses` and the gradient by the logits.
  virtual void differentiate(Device& device, const ops::LossTerms& terms,
                             const Matrix& gradient) const = 0;
  virtual bool runs_on_gpu() const { return false; }
  /// What turns the training loss into the label's own units.
  virtual double loss_unit() const { return 1; }

  /// The loss of one example, in the label's own units.
  virtual double loss(std::span<const float> logits, double label) const = 0;
  /// One prediction, or a probability for each class.
  virtual void predict(std::span<const float> logits, std::span<float> predictions) const = 0;
  virtual std::vector<std::unique_ptr<Metric>> metrics() const = 0;
  /// The ONNX value of `predict`; empty if ONNX cannot express it.
  virtual std::string to_onnx(OnnxGraph& /*graph*/, const std::string& /*logits*/) const {
    return "";
  }
};

/// The easy way to a new loss: a regression with one logit, whose label is not scaled.
class ScalarHead : public Head {
 public:
  struct Loss {
    double value;
    double slope;  ///< By the logit.
  };

  virtual Loss loss_at(double logit, double label) const = 0;
  virtual double prediction_at(double logit) const { return logit; }

  int logits() const final { return 1; }
  void differentiate(Device& device, const ops::LossTerms& terms,
                     const Matrix& gradient) const override;
  double loss(std::span<const float> logits, double label) const override {
    return loss_at(logits[0], label).value;
  }
  void predict(std::span<const float> logits, std::span<float> predictions) const final {
    predictions[0] = static_cast<float>(prediction_at(logits[0]));
  }
  std::vector<std::unique_ptr<Metric>> metrics() const final;
};

/// A regression, binary or multi-class head, as the label asks.
std::shared_ptr<const Head> make_head(const Label& label);

/// The graph's node for a head's loss. Its inputs are the logits and the labels.
std::shared_ptr<const Layer> make_loss_layer(std::shared_ptr<const Head> head, float weight);

}  // namespace troupe
