#pragma once

// The features that inference makes of a column of numbers or dates.

#include "model/features/column_types.hpp"
#include "model/features/feature.hpp"

namespace troupe {

/// The number itself, with any heavy tail tamed, standardized and clipped a little past its range.
Feature scaled_number(const std::string& column, const NumberSummary& numbers);

/// Moves a scaled feature's limits out to take in these numbers too.
void widen_limits(Feature& feature, const Moments& numbers);

/// Up to so many ramps between the column's quantiles; nothing if it has too few values for two.
std::optional<Feature> ramps_of(const std::string& column, const NumberSummary& numbers,
                                std::size_t max_ramps);

/// Those of month, day, weekday and hour that the dates cover often enough to learn from.
std::vector<Feature> date_parts(const std::string& column, const NumberSummary& dates);

/// Whether the label differs more between neighbouring whole numbers than chance explains, as it
/// does between the ids of shops, and does not between ages. `signal` is over all rows.
bool acts_as_category(const std::vector<Category>& values, const Moments& signal);

}  // namespace troupe
