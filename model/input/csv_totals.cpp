#include "model/input/csv_totals.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/names.hpp"

namespace troupe {
namespace {

/// Fewer rows may add up to the next by chance.
constexpr std::uint64_t min_rows_above_untitled = 5;

constexpr std::array<std::string_view, 15> totals_words{
    "total",  "totals", "subtotal", "sub-total", "sum",  "average", "mean", "summe",
    "gesamt", "totale", "totaal",   "overall",   "suma", "Итого",   "合计"};

bool is_totals_word(std::string_view word) {
  if (word.ends_with(':') || word.ends_with('.')) word.remove_suffix(1);
  return std::ranges::any_of(totals_words, [&](auto known) { return same_name(word, known); });
}

bool is_near(double number, double wanted) {
  // A spreadsheet shows rounded numbers, and adds up the ones behind them.
  return std::abs(number - wanted) <= 1e-3 * std::abs(wanted);
}

std::optional<double> number_at(Cells cells, std::size_t column, const CsvLayout& layout) {
  if (column >= cells.size()) return std::nullopt;
  return parse_number<double>(trimmed(cells[column]), layout.decimal);
}

}  // namespace

bool is_totals_title(std::string_view text) {
  constexpr std::size_t max_title_bytes = 40;
  if (text.size() < 3 || text.size() > max_title_bytes) return false;
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return is_totals_word(text);
  return is_totals_word(text.substr(0, space)) || is_totals_word(text.substr(text.rfind(' ') + 1));
}

std::string_view totals_title(Cells cells, const CsvLayout& layout) {
  // The title stands in the first filled cell, or else in the first column of text.
  bool is_first = true;
  for (std::size_t i = 0; i < std::min(cells.size(), layout.usual_sizes.size()); ++i) {
    const bool holds_text = std::isnan(layout.usual_sizes[i]);
    if (cells[i].empty() || (!holds_text && !is_first)) continue;
    if (is_totals_title(trimmed(cells[i]))) return trimmed(cells[i]);
    if (holds_text) break;
    is_first = false;
  }
  return "";
}

bool is_title_of_means(std::string_view title) {
  const std::string words = lower_case(title);
  return words.find("average") != std::string::npos || words.find("mean") != std::string::npos;
}

bool has_outsized_numbers(Cells cells, const CsvLayout& layout, double rows) {
  const double factor = std::max(2.5, rows / 20);
  int numbers = 0;
  int outsized = 0;
  for (std::size_t i = 0; i < layout.usual_sizes.size(); ++i) {
    const auto number = number_at(cells, i, layout);
    if (!number) continue;
    ++numbers;
    outsized += std::abs(*number) > factor * layout.usual_sizes[i] ? 1 : 0;
  }
  return outsized > 0 && 2 * outsized >= numbers;
}

bool has_blank_title(Cells cells, const CsvLayout& layout) {
  for (std::size_t i = 0; i < std::min(cells.size(), layout.usual_sizes.size()); ++i) {
    if (std::isnan(layout.usual_sizes[i]) && trimmed(cells[i]).empty()) return true;
  }
  return false;
}

bool TotalsFinder::Sum::is_matched_by(double number) const {
  return count > 0 && value != 0 && is_near(number, value);
}

bool TotalsFinder::Sum::has_mean(double number) const {
  return count > 2 && std::abs(number - value / count) <= 0.005 + 1e-3 * std::abs(number);
}

TotalsFinder::TotalsFinder(const CsvLayout& layout, const std::vector<std::string>& known_values)
    : layout_(layout), columns_(layout.columns.size()) {
  for (const std::string& value : known_values) titles_of_data_.insert(folded(value));
}

TotalsFinder::Evidence TotalsFinder::weigh(Cells cells) const {
  Evidence evidence;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const ColumnSums& column = columns_[i];
    const bool is_empty = i >= cells.size() || trimmed(cells[i]).empty();
    evidence.new_gaps += is_empty && !column.has_gaps ? 1 : 0;
    const auto number = number_at(cells, i, layout_);
    if (!number) continue;
    ++evidence.numbers;
    evidence.outsized += std::abs(*number) > 2 * column.largest ? 1 : 0;
    if (column.all.is_matched_by(*number) || column.group.is_matched_by(*number)) {
      ++evidence.matches;
      evidence.telling += std::abs(*number) > column.largest || !found_.empty() ? 1 : 0;
    } else if (column.all.has_mean(*number) || column.group.has_mean(*number)) {
      ++evidence.matches;
      evidence.telling += *number != std::floor(*number) ? 1 : 0;
    }
  }
  return evidence;
}

bool TotalsFinder::is_untitled_subtotal(Cells cells, const Evidence& evidence) const {
  if (evidence.new_gaps == 0 || !has_blank_title(cells, layout_)) return false;
  const bool adds_up = evidence.telling > 0 && evidence.matches == evidence.numbers;
  // Once one is proved, the higher levels of a rollup follow, whose sums are not kept here.
  if (!found_.empty()) return adds_up || evidence.outsized > 0;
  return adds_up && evidence.outsized > 0 && rows_ >= min_rows_above_untitled;
}

void TotalsFinder::count(Cells cells) {
  ++rows_;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    ColumnSums& column = columns_[i];
    column.has_gaps |= i >= cells.size() || trimmed(cells[i]).empty();
    const auto number = number_at(cells, i, layout_);
    if (!number) continue;
    for (Sum* sum : {&column.all, &column.group}) {
      sum->value += *number;
      ++sum->count;
    }
    column.largest = std::max(column.largest, std::abs(*number));
  }
}

void TotalsFinder::add(Cells cells, std::uint64_t offset) {
  const std::string title = folded(totals_title(cells, layout_));
  if (!title.empty() && rows_ == 0 && !top_offset_) {
    top_offset_ = offset;
    top_cells_.assign(cells.begin(), cells.end());
    return;
  }
  const Evidence evidence = weigh(cells);
  totals_if_last_.reset();
  const bool is_titled = !title.empty() && rows_ >= 2;
  if ((is_titled && evidence.adds_up()) || is_untitled_subtotal(cells, evidence)) {
    found_.push_back({offset, title, evidence.outsized > 0});
    for (ColumnSums& column : columns_) column.group = {};
    return;
  }

  // The last row needs less: a sheet may have been filtered after its totals were taken.
  const bool stands_out = evidence.outsized > 0 || evidence.new_gaps > 0;
  const bool adds_up = evidence.outsized > 0 && evidence.matches == evidence.numbers &&
                       rows_ >= min_rows_above_untitled &&
                       evidence.matches + evidence.new_gaps >= 2;
  const bool has_new_title = is_titled && !titles_of_data_.contains(title);
  if ((has_new_title && stands_out) || adds_up) totals_if_last_ = offset;
  if (!title.empty()) titles_of_data_.insert(title);
  count(cells);
}

std::vector<std::uint64_t> TotalsFinder::finish() {
  std::vector<std::uint64_t> offsets;
  const std::vector<std::string_view> top(top_cells_.begin(), top_cells_.end());
  if (top_offset_ && rows_ >= min_rows_above_untitled) {
    const Evidence evidence = weigh(top);
    if (evidence.adds_up() && evidence.outsized > 0) offsets.push_back(*top_offset_);
  }
  for (const Candidate& row : found_) {
    // Where the title is also a value, a row of ordinary size may add up by chance.
    if (row.is_outsized || !titles_of_data_.contains(row.title)) offsets.push_back(row.offset);
  }
  if (totals_if_last_) offsets.push_back(*totals_if_last_);
  return offsets;
}

}  // namespace troupe
