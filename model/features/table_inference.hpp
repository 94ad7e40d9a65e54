#pragma once

// Inference for a job that lists no features: what becomes of each column of its table.

#include "model/features/encoding.hpp"
#include "model/features/survey.hpp"

namespace troupe {

/// What one column gives a model. With no features, it is left out.
struct InferredColumn {
  Column column;
  std::vector<Feature> features;
  std::vector<std::string> notes;
  bool has_bad_cells = false;  ///< Whether reading it will fail on some row.
};

/// What holds for all columns of a table.
struct TableFacts {
  const Survey& survey;
  const RecordOptions& options;
  bool is_linear = false;
  bool is_plain = false;  ///< Whether the model needs each number to stay one feature.
  std::size_t columns = 1;
  /// All rows, or fewer if one of two classes is rare: a model can learn only so much from those.
  std::size_t telling_rows = 0;
};

InferredColumn infer_column(const ColumnQuestion& question, const ColumnProfile& profile,
                            const TableFacts& table);

}  // namespace troupe
