#pragma once

#include <map>

#include "model/features/encoding.hpp"
#include "model/features/vocabulary.hpp"

namespace troupe {

/// A job's `data.label_map`. A key serves for every spelling of its value.
class LabelMap {
 public:
  explicit LabelMap(const std::map<std::string, std::string>& pairs);

  bool is_empty() const { return as_written_.empty(); }
  /// The label that the text stands for, which may be the text itself.
  std::string_view apply(std::string_view text, const Row& row) const;

 private:
  ColumnReader speller_;
  std::map<std::string, std::string, std::less<>> as_written_;
  std::map<std::string, std::string> canonical_;
};

/// Turns one head's label into its number: that of its class, or its scaled value. Thread-safe.
class LabelEncoder {
 public:
  /// `label` must outlive it. `index` is the place of its column in a Row.
  LabelEncoder(const Label& label, const Column& column, std::size_t index,
               const RecordOptions& options, bool float32, LabelMap map);

  std::size_t index() const { return reader_.index(); }
  bool may_be_missing() const { return label_.may_be_missing; }

  /// NaN if the row has none. Throws a BadRow for an unknown class.
  float encode(const Row& row) const;
  /// For a label of arrays.
  float encode(float value) const;

 private:
  float encode_class(std::string_view text, const Row& row) const;
  float scaled(double value) const;

  const Label& label_;
  bool float32_;
  LabelMap map_;
  ColumnReader reader_;
  ColumnReader speller_;
  Vocabulary classes_;
};

}  // namespace troupe
