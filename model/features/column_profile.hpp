#pragma once

#include <set>

#include "model/features/column_stats.hpp"
#include "model/input/column_reader.hpp"

namespace troupe {

/// What a survey found in one column. It counts each value under every reading that it could
/// have, since the column's type is known only once all have been seen.
struct ColumnProfile {
  /// Fewer different texts, as in "36 months" and "60 months", are only noted.
  static constexpr std::size_t many_texts = 20;

  // Each value is one of these.
  std::uint64_t empty = 0;
  std::uint64_t markers = 0;  ///< Missing values, if the column holds numbers.
  std::uint64_t numbers = 0;
  std::uint64_t truths = 0;  ///< The words true and false.
  std::uint64_t spelt_dates = 0;
  std::uint64_t decorated = 0;  ///< Such as "$5" or "1,200.50".
  std::uint64_t texts = 0;

  // Among the numbers
  std::uint64_t fractions = 0;
  std::uint64_t zero_padded = 0;  ///< Such as the postal code 01234.

  // Among the texts
  std::uint64_t quantities = 0;  ///< Such as "72 kg".
  std::set<std::string> some_quantities;
  std::set<std::string> some_words;

  NumberSummary first_numbers;         ///< Of each cell, with truth values as 0 and 1.
  std::vector<Moments> later_numbers;  ///< For cells that hold several.
  bool is_ragged = false;              ///< Whether cells hold several integers or texts.

  NumberSummary dates;              ///< Spelt ones, and numbers that can be dates.
  std::uint64_t unclear_dates = 0;  ///< Of which nothing tells the order of day and month.
  DateOrder date_order = DateOrder::unknown;

  std::optional<ValueCounts> counts;  ///< Of the values as they are written.

  std::uint64_t filled() const { return numbers + truths + spelt_dates + decorated + texts; }
  /// The numbers that a column of this type gives.
  const Moments& moments_as(ColumnType type) const {
    return (type == ColumnType::date ? dates : first_numbers).moments();
  }
  /// That of the mean date.
  int usual_year() const;
  /// Takes the profile of the next block.
  void merge(const ColumnProfile& block);
};

/// What to measure in one column.
struct ColumnQuestion {
  std::string name;
  char separator = 0;
  std::optional<ColumnType> type;  ///< If the job gives it.
  std::size_t max_values = 0;      ///< That are counted exactly; 0 if none are wanted.
  /// Whether to give up counting a column of fractions, which is slow and seldom of use.
  bool may_stop_counting = false;
  /// From here up, a number is a count of a spreadsheet's days or of Unix seconds.
  std::optional<double> least_date;
};

/// Fills in the profiles of one column. Thread-safe.
class ColumnProfiler {
 public:
  ColumnProfiler(ColumnQuestion question, std::size_t index, const RecordOptions& options);

  ColumnProfile blank() const;
  /// `signal` stands for the row's label.
  void add(const Cell& cell, const Row& row, double signal, ColumnProfile& profile) const;

 private:
  void add_number(double value, std::size_t position, ColumnProfile& profile) const;
  void add_text(std::string_view text, std::size_t position, const Row& row,
                ColumnProfile& profile) const;
  bool add_date(std::string_view text, const Row& row, ColumnProfile& profile) const;
  void count(std::string_view text, const Row& row, double signal, ColumnProfile& profile) const;

  ColumnQuestion question_;
  ColumnReader reader_;
};

}  // namespace troupe
