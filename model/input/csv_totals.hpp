#pragma once

// Rows of totals, which spreadsheets put among and below the data.

#include <set>
#include <span>

#include "model/input/csv_layout.hpp"

namespace troupe {

using Cells = std::span<const std::string_view>;

/// The row's title if it says "Total", "Sum", "Average" or the like; else empty. This is quick,
/// and proves nothing: Total is also a brand.
std::string_view totals_title(Cells cells, const CsvLayout& layout);
/// "Total", "Total 2024", "Grand Total" and "North Total" all qualify.
bool is_totals_title(std::string_view text);
bool is_title_of_means(std::string_view title);

/// Whether most of its numbers are large enough to be sums of about so many rows.
bool has_outsized_numbers(Cells cells, const CsvLayout& layout, double rows);

/// Whether a column of text is empty, as in the subtotals of SQL's ROLLUP.
bool has_blank_title(Cells cells, const CsvLayout& layout);

/// Finds the rows of totals in a file, by adding up the rows above them.
class TotalsFinder {
 public:
  /// `known_values` look like titles, and are known to be data too.
  TotalsFinder(const CsvLayout& layout, const std::vector<std::string>& known_values);

  /// Takes the file's rows in order.
  void add(Cells cells, std::uint64_t offset);
  /// The offsets of the rows of totals, rising.
  std::vector<std::uint64_t> finish();

 private:
  struct Sum {
    double value = 0;
    double count = 0;

    bool is_matched_by(double number) const;
    bool has_mean(double number) const;
  };

  struct ColumnSums {
    Sum all;
    Sum group;  ///< Since the last row of totals.
    double largest = 0;
    bool has_gaps = false;
  };

  /// What one row has of the marks of totals.
  struct Evidence {
    int numbers = 0;
    int matches = 0;  ///< Numbers that are their column's sum or mean.
    int telling = 0;  ///< Those of them that an ordinary row would hardly hold.
    int outsized = 0;
    int new_gaps = 0;  ///< Empty cells in columns that had none.

    bool adds_up() const { return telling > 0 && 2 * matches >= numbers; }
  };

  struct Candidate {
    std::uint64_t offset;
    std::string title;
    bool is_outsized;
  };

  Evidence weigh(Cells cells) const;
  bool is_untitled_subtotal(Cells cells, const Evidence& evidence) const;
  void count(Cells cells);

  const CsvLayout& layout_;
  std::vector<ColumnSums> columns_;
  std::uint64_t rows_ = 0;
  std::vector<Candidate> found_;
  std::optional<std::uint64_t> totals_if_last_;
  /// A titled first row, which can only be judged once all below it are added up.
  std::optional<std::uint64_t> top_offset_;
  std::vector<std::string> top_cells_;
  std::set<std::string> titles_of_data_;
};

}  // namespace troupe
