#pragma once

#include "model/features/feature.hpp"

namespace troupe {

/// How one head's label becomes a number.
struct Label {
  std::string column;
  std::vector<std::string> classes;  ///< None for a regression.
  float mean = 0;
  float stddev = 1;
};

/// All that turns rows into examples. It is stored with the model, so that evaluation and
/// prediction treat data as training did.
struct Encoding {
  std::vector<Feature> features;
  std::vector<std::int64_t> array_shape;  ///< In place of features.
  std::vector<Label> labels;
  bool is_inferred = false;        ///< Whether the job left the features out.
  std::uint64_t rows = 0;          ///< Of the training data, if it was counted.
  std::vector<std::string> notes;  ///< What inference left out, and why.

  /// Throws a std::exception if the text is not an encoding.
  static Encoding from_json(const std::string& text);
  std::string to_json() const;

  /// Lines that tell a user what was made of the data.
  std::vector<std::string> describe() const;
};

}  // namespace troupe
