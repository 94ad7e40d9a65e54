#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

namespace troupe {

/// A metric that the data leaves undefined, as one class does the AUC, is NaN.
using MetricValues = std::map<std::string, double>;

/// "0.8731", or "null" for a metric that is undefined.
std::string metric_text(double value);

/// One example of an eval set, as a head sees it.
struct Outcome {
  std::span<const float> logits;
  std::span<const float> predictions;  ///< The prediction, or each class's probability.
  double label;                        ///< In its own units, the class's number, or a soft label.
  double weight;

  /// Binary models have one logit and two classes.
  std::size_t predicted_class() const;
};

/// Sums up a whole eval set.
class Metric {
 public:
  virtual ~Metric() = default;
  virtual void add(const Outcome& outcome) = 0;
  virtual void report(MetricValues& values) = 0;
};

/// The easy way to a new metric: the weighted mean of a number for each example.
class MeanMetric final : public Metric {
 public:
  using Measure = double (*)(const Outcome&);

  MeanMetric(std::string name, Measure measure) : name_(std::move(name)), measure_(measure) {}

  void add(const Outcome& outcome) override {
    sum_ += outcome.weight * measure_(outcome);
    weight_ += outcome.weight;
  }
  void report(MetricValues& values) override { values[name_] = sum_ / weight_; }

 private:
  std::string name_;
  Measure measure_;
  double sum_ = 0;
  double weight_ = 0;
};

/// Precision, recall, the baseline, and exact areas under the ROC and precision-recall curves.
std::unique_ptr<Metric> make_binary_metrics();

}  // namespace troupe
