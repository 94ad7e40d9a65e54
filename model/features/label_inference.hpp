#pragma once

#include "model/features/column_profile.hpp"
#include "model/features/encoding.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What is known of one head's label, beside what the job says.
struct LabelFacts {
  const ColumnProfile* profile = nullptr;  ///< Null if `needs_profile` said that none is needed.
  const Label* earlier = nullptr;          ///< The same label in a warm start's source.
  std::optional<ColumnType> given_type;
  bool is_from_tensorflow = false;
  bool keeps_earlier_classes = false;  ///< Whether those that the data lacks stay.
};

/// Whether the training data must be read to complete the label.
bool needs_profile(const HeadSpec& head, const LabelFacts& facts);

/// Decides between classes and regression, and finds the classes or the scale.
std::pair<Label, Column> infer_label(const HeadSpec& head, const LabelFacts& facts,
                                     const RecordOptions& options);

/// Of two classes, whether a user would expect metrics to be about the first. `first_is_rarer`
/// decides where the words do not.
bool is_first_positive(const std::string& first, const std::string& second, bool first_is_rarer);

}  // namespace troupe
