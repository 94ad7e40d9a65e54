#pragma once

#include "model/results/trained_model.hpp"

namespace troupe {

struct Evaluation {
  /// Estimator's. With several heads each head's metrics end in "/<head>".
  MetricValues metrics;
  /// The same for the same rows, from whatever file. Scores on other rows do not compare.
  std::uint64_t rows_checksum = 0;
};

/// Over the whole set unless it has `steps`. A `log`, if there is one, gets the data report.
Evaluation evaluate(TrainedModel& trained, const EvalSet& set, const Log& log);

/// The loss that training minimizes, over the held-out rows; NaN if there are none.
double held_out_loss(TrainedModel& trained, const TrainingData& data);

/// The names of the metrics that `evaluate` gives.
std::vector<std::string> metric_names(const Model& model);

}  // namespace troupe
