#pragma once

// The features that inference makes of a column of categories.

#include "model/features/column_types.hpp"
#include "model/features/feature.hpp"

namespace troupe {

/// With more ids than this, a feature gets an embedding rather than an indicator.
constexpr std::uint64_t max_inferred_indicator_ids = 50;

/// Appends the values of the data that a vocabulary lacks, and returns how many those were. With
/// `prunes`, a long tail's values that occur once are left out: they teach only their row's label.
std::size_t add_new_values(Feature& feature, const ColumnProfile& profile,
                           const ColumnReader& reader, bool prunes);

/// Throws an InputError if the values are pairs of a key and a weight, such as "news:0.3".
void refuse_weighted_values(const std::string& column, const ColumnProfile& profile);

/// Gives a feature that the job sends nowhere a place in a linear or a deep model.
void choose_use(Feature& feature, bool is_linear);

}  // namespace troupe
