#include "model/results/metric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>
#include <vector>

#include "model/job/registry.hpp"

namespace troupe {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : NAN; }

class BinaryMetrics final : public Metric {
 public:
  void add(const Outcome& outcome) override {
    const auto weight = static_cast<float>(outcome.weight);
    const float logit = outcome.logits[0];
    has_nan_ |= std::isnan(logit);
    if (has_nan_) return;
    // A soft label counts for both classes, each by its share.
    const auto positive = static_cast<float>(weight * outcome.label);
    if (positive > 0) scores_.push_back({logit, positive});
    if (positive < weight) scores_.push_back({logit, positive - weight});
  }

  void report(MetricValues& values) override {
    if (has_nan_) scores_.clear();
    // Logits, unlike probabilities, keep their order where the sigmoid has saturated.
    boost::sort::pdqsort_branchless(
        scores_.begin(), scores_.end(),
        [](const Score& a, const Score& b) { return a.logit > b.logit; });
    Counts above;
    Counts predicted;
    double roc_area = 0;
    double precision_area = 0;
    for (auto score = scores_.begin(); score != scores_.end();) {
      const Counts before = above;
      const float logit = score->logit;
      for (; score != scores_.end() && score->logit == logit; ++score) {
        (score->signed_weight > 0 ? above.positive : above.negative) +=
            std::abs(score->signed_weight);
      }
      if (logit > 0) predicted = above;
      roc_area += (above.negative - before.negative) * (above.positive + before.positive) / 2;
      precision_area += area_under_precision(before, above);
    }
    const double positive_share = ratio(above.positive, above.total());
    values["accuracy_baseline"] = std::max(positive_share, 1 - positive_share);
    values["auc"] = ratio(roc_area, above.positive * above.negative);
    values["auc_precision_recall"] = ratio(precision_area, above.positive);
    values["precision"] = ratio(predicted.positive, predicted.total());
    values["recall"] = ratio(predicted.positive, above.positive);
  }

 private:
  struct Score {
    float logit;
    float signed_weight;  ///< Negative for class 0.
  };

  struct Counts {
    double positive = 0;
    double negative = 0;
    double total() const { return positive + negative; }
  };

  /// Between two thresholds the counts grow linearly and precision does not; as in Keras.
  static double area_under_precision(const Counts& from, const Counts& to) {
    const double gained = to.positive - from.positive;
    if (gained <= 0) return 0;
    const double slope = gained / (to.total() - from.total());
    const double bend = from.total() > 0 ? (from.positive - slope * from.total()) *
                                               std::log(to.total() / from.total())
                                         : 0;
    return slope * (gained + bend);
  }

  std::vector<Score> scores_;
  bool has_nan_ = false;
};

}  // namespace

std::string metric_text(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "null";
}

std::size_t Outcome::predicted_class() const {
  if (logits.size() == 1) return logits[0] > 0 ? 1 : 0;
  return std::ranges::max_element(logits) - logits.begin();
}

std::unique_ptr<Metric> make_binary_metrics() { return std::make_unique<BinaryMetrics>(); }

void add_metrics(Registry& registry) {
  registry.metrics["mean_absolute_error"] = [] {
    return std::make_unique<MeanMetric>("mean_absolute_error", [](const Outcome& outcome) {
      return std::abs(outcome.predictions.back() - outcome.label);
    });
  };
}

}  // namespace troupe
