#pragma once

#include <iosfwd>

#include "model/results/trained_model.hpp"

namespace troupe {

/// Estimator's metrics, over the whole set unless it has `steps`. With several heads each head's
/// metrics end in "/<head>".
MetricValues evaluate(TrainedModel& trained, const EvalSet& set, const Log& log);

/// Writes CSV with a row for each row of the data.
void write_predictions(TrainedModel& trained, const DataSet& source, std::ostream& out,
                       const Log& log);

}  // namespace troupe
