#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

/// Decides which spellings are one value. Checkpoints hold these numbers.
enum class ColumnType : std::uint8_t {
  number,   ///< 2.5 and 2.50 are one value.
  integer,  ///< So are 17, 17.0 and 017.
  boolean,  ///< So are TRUE, yes and 1.
  date,     ///< So are 2024-03-01 and 1 Mar 2024. As a number, it is Unix seconds.
  text,     ///< Letter case, Unicode form and the kind of space make no difference.
  code,     ///< The same, but letter case counts.
  trimmed,  ///< As written, without the spaces around it.
  exact,    ///< Byte for byte.
};

/// Of a date such as 03/04/2024.
enum class DateOrder : std::uint8_t { unknown, day_first, month_first };

constexpr int default_usual_year = 1990;

const std::vector<std::string>& column_type_names();

/// How the cells of one column are read. It is stored with the model.
struct Column {
  std::string name;
  ColumnType type = ColumnType::text;
  /// Cells that count as empty, in any letter case, unless the job has `data.missing`.
  std::vector<std::string> missing;
  /// Values that the job lists, and that look like one of those. They never count as empty.
  std::vector<std::string> never_missing;
  /// That of the training data, for a file that does not show its own.
  DateOrder date_order = DateOrder::unknown;
  /// A year of two digits is the one nearest to this.
  int usual_year = default_usual_year;

  /// Whether values are taken as the file has them, as TensorFlow takes them.
  bool is_verbatim() const { return type == ColumnType::trimmed || type == ColumnType::exact; }
};

/// What programs write for a missing value. More words qualify where no word can be a value.
const std::vector<std::string>& usual_missing_markers(ColumnType type);

}  // namespace troupe
