#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/function_ref.hpp"
#include "model/input/spelling.hpp"

namespace troupe {

class RecordFormat;

/// One column of one record: text from a CSV file, or an encoded list from a tf.train.Example.
struct Cell {
  enum class Kind : std::uint8_t { text, bytes_list, float_list, int_list };

  std::string_view bytes;  ///< Empty if the record has nothing here.
  Kind kind = Kind::text;

  bool holds_numbers() const { return kind == Kind::float_list || kind == Kind::int_list; }

  /// Its values as they are written, with numbers spelt out. Text is split at `separator`, unless
  /// that is 0.
  void each_text(char separator, FunctionRef<void(std::string_view)> visit) const;
  /// The values of a cell that `holds_numbers`.
  void each_number(FunctionRef<void(double)> visit) const;
};

/// A fault in one row. Whoever reads the row adds its file and line.
struct BadRow {
  std::string problem;
  std::optional<std::size_t> column = std::nullopt;  ///< Among the wanted columns.
};

/// The wanted columns of one record. A ColumnReader gives them their meaning.
struct Row {
  std::span<const Cell> cells;
  Decimal decimal = Decimal::point;
  const RecordFormat* format = nullptr;  ///< Of its file, if it comes from one.
  std::size_t offset = 0;                ///< In its block.
};

}  // namespace troupe
