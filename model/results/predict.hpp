#pragma once

#include <iosfwd>

#include "model/results/trained_model.hpp"

namespace troupe {

/// Writes CSV with exactly one row for each record of the data, the columns in `keep` first.
/// `log` gets the data report.
void write_predictions(TrainedModel& trained, const DataSet& source,
                       const std::vector<std::string>& keep, std::ostream& out, const Log& log);

}  // namespace troupe
