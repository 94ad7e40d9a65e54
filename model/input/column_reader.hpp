#pragma once

#include <array>
#include <bitset>

#include "model/input/cell.hpp"
#include "model/input/date.hpp"
#include "model/input/record_options.hpp"

namespace troupe {

/// Gives the cells of one column their meaning, which is the same from every kind of file. What
/// does not convert throws a BadRow. Thread-safe.
class ColumnReader {
 public:
  /// `index` is the column's place in a Row. With `float32`, numbers are rounded as they are read.
  ColumnReader(const Column& column, std::size_t index, const RecordOptions& options,
               bool float32 = false);

  std::size_t index() const { return index_; }
  ColumnType type() const { return type_; }
  bool is_verbatim() const { return is_verbatim_; }

  /// Whether the text stands for a missing value.
  bool is_marker(std::string_view text) const {
    return !text.empty() && marker_starts_[static_cast<unsigned char>(text.front())] &&
           is_listed_marker(text);
  }

  /// The one number of the row's cell, or NaN. An optional would cost as much as the parsing.
  double number(const Row& row) const;
  /// Text is split at `separator`, unless that is 0. A missing number among others is NaN.
  void each_number(const Row& row, char separator, FunctionRef<void(double)> visit) const;
  /// Nothing if the text is no number, truth value or date, as the column's type asks.
  std::optional<double> try_number(std::string_view text, const Row& row) const;
  /// Nothing if it has two meanings, and neither the job, its file nor the training data tell.
  std::optional<double> resolve(const DateReadings& date, const Row& row) const;

  /// The cell's values as categories, each in its canonical spelling.
  template <class Visit>
  void each_token(const Row& row, char separator, const Visit& visit) const {
    const Cell& cell = row.cells[index_];
    if (cell.kind == Cell::Kind::text && separator == 0 && is_plain(cell.bytes)) {
      if (!cell.bytes.empty() && !is_marker(cell.bytes)) visit(cell.bytes);
    } else {
      each_spelt_token(row, separator, visit);
    }
  }
  /// The cell's values as they are written, without the missing ones.
  void each_text(const Row& row, char separator, FunctionRef<void(std::string_view)> visit) const;

  /// The spelling that all ways of writing one value share. `row` is where the text stands.
  std::string canonical(std::string_view text, const Row& row = {}) const;

 private:
  /// Whether the text is its own canonical spelling, as far as a quick look can tell.
  bool is_plain(std::string_view text) const {
    unsigned found = 0;
    for (const char c : text) found |= character_kinds[static_cast<unsigned char>(c)];
    return (found & unusual_kinds_) == 0 &&
           (type_ != ColumnType::integer || !text.starts_with('0'));
  }

  bool is_listed_marker(std::string_view text) const;
  double convert(std::string_view text, const Row& row) const;
  double rounded(double value) const { return float32_ ? static_cast<float>(value) : value; }
  void each_spelt_token(const Row& row, char separator,
                        FunctionRef<void(std::string_view)> visit) const;

  static const std::array<std::uint8_t, 256> character_kinds;

  std::size_t index_;
  ColumnType type_;
  bool is_verbatim_;
  bool float32_;
  bool parses_first_;  // Whether text that parses as a number is that number, and no marker.
  unsigned unusual_kinds_;
  DateOrder given_order_;
  DateOrder trained_order_;
  int usual_year_;
  std::vector<std::string> markers_;
  std::vector<std::string> never_missing_;
  std::bitset<256> marker_starts_;
};

}  // namespace troupe
