#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/function_ref.hpp"

namespace troupe {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

constexpr bool is_padding(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

/// How a file writes fractions.
enum class Decimal : std::uint8_t {
  point,
  comma,
  either,  ///< Its first rows do not tell, so "1,234" and "1.234" are refused as ambiguous.
};

/// A finite number and nothing else.
template <class Real>
std::optional<Real> parse_number(std::string_view text, Decimal decimal);

/// Whether a person would read it as a number, as with "1,200.50", "$5" or "12%".
bool looks_numeric(std::string_view text);

/// One column of one record: text from a CSV file, or an encoded list from a tf.train.Example.
struct Cell {
  enum class Kind : std::uint8_t { text, bytes_list, float_list, int_list };

  std::string_view bytes;  ///< Empty if the value is missing.
  Kind kind = Kind::text;
};

/// A fault in one row. Whoever reads the row adds its file and line.
struct BadRow {
  std::string problem;
  std::optional<std::size_t> column = std::nullopt;  ///< Among the wanted columns.
};

/// The wanted columns of one record. What does not convert throws a BadRow.
struct Row {
  std::span<const Cell> cells;
  Decimal decimal = Decimal::point;

  /// The values of a cell as text; text is split at `separator` unless that is 0.
  void each_token(std::size_t column, char separator,
                  FunctionRef<void(std::string_view)> visit) const;
  void each_number(std::size_t column, char separator, FunctionRef<void(float)> visit) const;

  /// The one number of a cell, or NaN. An optional would cost as much as the parsing.
  float number(std::size_t column) const;
  /// The one value of a cell as text; empty if it has none.
  std::string token(std::size_t column) const;
  std::int64_t integer(std::size_t column, std::string_view token) const;
};

}  // namespace troupe
