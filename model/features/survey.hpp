#pragma once

#include "model/error.hpp"
#include "model/features/column_profile.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What to ask of the training data.
struct SurveyPlan {
  std::vector<ColumnQuestion> columns;
  std::size_t labels = 0;     ///< So many of the first columns are labels.
  bool is_glance = false;     ///< Whether the first block of rows will do.
  bool wants_signal = false;  ///< Whether to sum the first label for each value.
};

struct Survey {
  std::vector<ColumnProfile> columns;
  std::uint64_t rows = 0;
  Moments signal;  ///< Of a number that stands for the first label.
};

/// Makes one parallel pass over these files.
Survey run_survey(const SurveyPlan& plan, const std::vector<std::string>& paths,
                  const DataSpec& data);

/// The same, with a word to the user if it will take long. A column that stopped counting its
/// values, and then turned out to hold categories, is read once more.
Survey run_full_survey(const SurveyPlan& plan, const std::vector<std::string>& paths,
                       const DataSpec& data, const Log& log);

/// For arrays, whose only column is their label. Each of the plan's columns is that one.
Survey survey_labels(const SurveyPlan& plan, const Arrays& arrays, const DataSpec& data);

/// The names of all columns of the files.
std::vector<std::string> column_names(const std::vector<std::string>& paths, const DataSpec& data);

}  // namespace troupe
