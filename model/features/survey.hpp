#pragma once

#include "model/features/column_stats.hpp"
#include "model/input/record_files.hpp"

namespace troupe {

/// What to measure in one column, and then what was measured.
struct ColumnSurvey {
  std::string column;
  char separator = 0;
  bool is_label = false;
  std::vector<Moments> moments;  ///< One for each number of a cell; none if it holds no numbers.
  std::optional<ValueCounts> counts;
  bool whole_numbers = true;
};

struct Survey {
  std::vector<ColumnSurvey> columns;
  std::uint64_t rows = 0;
};

/// Fills in the survey, in one parallel pass over the training data.
void run_survey(const DataSpec& data, Survey& survey, const Log& log);

/// What the first rows say about a column.
struct ColumnGuess {
  std::string column;
  int width = 0;  ///< Numbers in a cell; 0 for text.
};

/// Every named column of the training data.
std::vector<ColumnGuess> guess_columns(const DataSpec& data);

}  // namespace troupe
