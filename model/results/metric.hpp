#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

namespace troupe {

using MetricValues = std::map<std::string, double>;

/// One example of an eval set, as a head sees it.
struct Outcome {
  std::span<const float> logits;
  std::span<const float> predictions;  ///< The prediction, or each class's probability.
  double label;                        ///< In its own units, or the class's number.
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
  void report(MetricValues& values) override { values[name_] = weight_ > 0 ? sum_ / weight_ : 0; }

 private:
  std::string name_;
  Measure measure_;
  double sum_ = 0;
  double weight_ = 0;
};

/// Precision, recall, the baseline, and exact areas under the ROC and precision-recall curves.
std::unique_ptr<Metric> make_binary_metrics();

}  // namespace troupe
