#include "model/input/column.hpp"

namespace troupe {

using Names = std::vector<std::string>;

const Names& column_type_names() {
  static const Names names{"number", "integer", "boolean", "date",
                           "text",   "code",    "trimmed", "exact"};
  return names;
}

const Names& usual_missing_markers(ColumnType type) {
  static const Names none;
  static const Names in_text{"NA", "N/A", "#N/A", "NaN", "null", "?", "\\N", "<NA>"};
  static const Names elsewhere{"NA",   "N/A",  "#N/A", "NaN", "null", "?",      "\\N",       "<NA>",
                               "None", "-nan", "NaT",  "-",   ".",    "#NULL!", "0000-00-00"};
  if (type == ColumnType::exact) return none;
  const bool holds_words =
      type == ColumnType::text || type == ColumnType::code || type == ColumnType::trimmed;
  return holds_words ? in_text : elsewhere;
}

}  // namespace troupe
