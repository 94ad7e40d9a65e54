#include "model/graph/head.hpp"

#include <algorithm>
#include <cmath>

#include "model/export/onnx_graph.hpp"

namespace troupe {
namespace {

using Metrics = std::vector<std::unique_ptr<Metric>>;

void add_means(Metrics& metrics) {
  metrics.push_back(
      std::make_unique<MeanMetric>("label/mean", [](const Outcome& o) { return o.label; }));
  metrics.push_back(std::make_unique<MeanMetric>(
      "prediction/mean", [](const Outcome& o) -> double { return o.predictions.back(); }));
}

Metrics accuracy() {
  Metrics metrics;
  metrics.push_back(std::make_unique<MeanMetric>("accuracy", [](const Outcome& o) {
    const auto predicted = static_cast<double>(o.predicted_class());
    // A soft label is right for its share of the predicted class.
    if (o.logits.size() == 1) return 1 - std::abs(predicted - o.label);
    return predicted == o.label ? 1.0 : 0.0;
  }));
  return metrics;
}

class Regression final : public ScalarHead {
 public:
  explicit Regression(const Label& label) : mean_(label.mean), stddev_(label.stddev) {}

  void differentiate(Device& device, const ops::LossTerms& terms,
                     const Matrix& gradient) const override {
    device.run(ops::SquaredLoss{{gradient}, terms});
  }
  bool runs_on_gpu() const override { return true; }
  double loss_unit() const override { return double{stddev_} * stddev_; }

  Loss loss_at(double logit, double label) const override {
    const double error = prediction_at(logit) - label;
    return {error * error, 2 * error * stddev_};
  }
  double prediction_at(double logit) const override { return logit * stddev_ + mean_; }
  std::string to_onnx(OnnxGraph& graph, const std::string& logits) const override {
    return graph.op("Add", {graph.op("Mul", {logits, graph.real(stddev_)}), graph.real(mean_)});
  }

 private:
  float mean_;
  float stddev_;
};

class Binary final : public Head {
 public:
  int logits() const override { return 1; }
  void differentiate(Device& device, const ops::LossTerms& terms,
                     const Matrix& gradient) const override {
    device.run(ops::SigmoidLoss{{gradient}, terms});
  }
  bool runs_on_gpu() const override { return true; }

  double loss(std::span<const float> logits, double label) const override {
    const double x = logits[0];
    return std::max(x, 0.0) - x * label + std::log1p(std::exp(-std::abs(x)));
  }
  void predict(std::span<const float> logits, std::span<float> predictions) const override {
    predictions[0] = sigmoid(-logits[0]);
    predictions[1] = sigmoid(logits[0]);
  }
  Metrics metrics() const override {
    Metrics all = accuracy();
    add_means(all);
    all.push_back(make_binary_metrics());
    return all;
  }
  std::string to_onnx(OnnxGraph& graph, const std::string& logits) const override {
    return graph.op("Sigmoid", {graph.join({graph.op("Neg", {logits}), logits})});
  }
};

class MultiClass final : public Head {
 public:
  explicit MultiClass(int classes) : classes_(classes) {}

  int logits() const override { return classes_; }
  void differentiate(Device& device, const ops::LossTerms& terms,
                     const Matrix& gradient) const override {
    device.run(ops::SoftmaxLoss{{gradient}, terms});
  }
  bool runs_on_gpu() const override { return true; }

  double loss(std::span<const float> logits, double label) const override {
    const float top = std::ranges::max(logits);
    return std::log(total(logits, top)) + top - logits[static_cast<std::size_t>(label)];
  }
  void predict(std::span<const float> logits, std::span<float> predictions) const override {
    const float top = std::ranges::max(logits);
    const double share = 1 / total(logits, top);
    for (std::size_t i = 0; i < logits.size(); ++i) {
      predictions[i] = static_cast<float>(exp_negative(logits[i] - top) * share);
    }
  }
  Metrics metrics() const override { return accuracy(); }
  std::string to_onnx(OnnxGraph& graph, const std::string& logits) const override {
    return graph.op("Softmax", {logits});
  }

 private:
  static double total(std::span<const float> logits, float top) {
    double sum = 0;
    for (const float logit : logits) sum += exp_negative(logit - top);
    return sum;
  }

  int classes_;
};

/// Its output is each row's share of the loss. The gradient comes out of the same computation, so
/// the forward pass keeps it.
class LossLayer final : public Layer {
 public:
  LossLayer(std::shared_ptr<const Head> head, float weight)
      : head_(std::move(head)), weight_(weight) {}

  Shape declare(Declaration& declaration) const override {
    declaration.kept_per_row = head_->logits();
    return {1};
  }
  void forward(const Pass& pass) const override {
    const float scale = weight_ / static_cast<float>(pass.batch_rows);
    head_->differentiate(pass.device, {pass.inputs[0], pass.inputs[1], pass.output.data, scale},
                         pass.kept);
  }
  void backward(const Pass& pass) const override {
    pass.device.run(ops::Copy{pass.input_gradients[0], pass.kept});
  }
  std::string summary() const override { return ""; }
  bool takes_several() const override { return true; }
  bool runs_on_gpu() const override { return head_->runs_on_gpu(); }

 private:
  std::shared_ptr<const Head> head_;
  float weight_;
};

}  // namespace

void ScalarHead::differentiate(Device& /*device*/, const ops::LossTerms& terms,
                               const Matrix& gradient) const {
  for (int r = 0; r < gradient.rows; ++r) {
    const auto [value, slope] = loss_at(terms.logits(r, 0), terms.label(r));
    terms.losses[r] = static_cast<float>(terms.share(r) * value);
    gradient(r, 0) = static_cast<float>(terms.share(r) * slope);
  }
}

Metrics ScalarHead::metrics() const {
  Metrics all;
  add_means(all);
  return all;
}

std::shared_ptr<const Head> make_head(const Label& label) {
  if (label.classes.empty()) return std::make_shared<Regression>(label);
  if (label.classes.size() == 2) return std::make_shared<Binary>();
  return std::make_shared<MultiClass>(static_cast<int>(label.classes.size()));
}

std::shared_ptr<const Layer> make_loss_layer(std::shared_ptr<const Head> head, float weight) {
  return std::make_shared<LossLayer>(std::move(head), weight);
}

}  // namespace troupe
