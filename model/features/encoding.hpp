#pragma once

#include "model/features/feature.hpp"
#include "model/input/column.hpp"

namespace troupe {

/// How one head's label becomes a number.
struct Label {
  std::string column;
  std::vector<std::string> classes;  ///< None for a regression.
  float mean = 0;
  float stddev = 1;
  /// If set, the logits layer starts out giving nearly this for every row: the best constant.
  std::optional<float> start_logit;
  bool is_soft = false;         ///< Whether a share between the classes 0 and 1 is a label too.
  bool may_be_missing = false;  ///< Whether a row that lacks it still trains the other heads.
  ColumnType type = ColumnType::text;  ///< Decides which spellings are one class.

  /// How many numbers a prediction has.
  std::size_t predictions() const { return classes.empty() ? 1 : classes.size(); }
  /// The line that tells a user what is predicted.
  std::string describe() const;
};

/// All that turns rows into examples. It is stored with the model, so that evaluation and
/// prediction treat data as training did.
struct Encoding {
  std::vector<Column> columns;  ///< All that are read.
  std::vector<Feature> features;
  std::vector<std::int64_t> array_shape;  ///< In place of features.
  std::vector<Label> labels;
  bool is_inferred = false;        ///< Whether the job left the features out.
  std::uint64_t rows = 0;          ///< Of the training data, if it was counted.
  std::vector<std::string> notes;  ///< What inference left out, and why.
  bool float32 = false;  ///< Whether numbers are rounded before they are scaled, as in TensorFlow.

  // These hold unless the job has the keys of the same names.
  bool skips_totals = true;
  double max_skipped_share = 0.05;

  /// Reads that of any format. Throws a std::exception if the text is not an encoding.
  static Encoding from_json(const std::string& text);
  std::string to_json() const;

  /// Lines that tell a user what was made of the data.
  std::vector<std::string> describe() const;
};

}  // namespace troupe
