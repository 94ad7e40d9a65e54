#include "model/input/tally.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_shown_columns = 20;
/// With more unseen values than this, a column is more likely misspelt than new.
constexpr double warning_share = 0.5;

double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
}

std::string skipped_text(const Tally& tally) {
  constexpr std::array<const char*, skip_kinds> kinds{"bad", "empty", "of comment", "of headers",
                                                      "of totals"};
  std::vector<std::string> parts;
  for (std::size_t kind = 0; kind < skip_kinds; ++kind) {
    if (tally.skipped[kind] == 0) continue;
    parts.push_back(fmt::format("{} {}", tally.skipped[kind], kinds[kind]));
  }
  return parts.empty() ? "none skipped" : "skipped " + joined(parts, ", ");
}

}  // namespace

void Tally::add(const Tally& other) {
  rows += other.rows;
  for (std::size_t kind = 0; kind < skip_kinds; ++kind) skipped[kind] += other.skipped[kind];
  columns.resize(std::max(columns.size(), other.columns.size()));
  for (std::size_t i = 0; i < other.columns.size(); ++i) {
    columns[i].missing += other.columns[i].missing;
    columns[i].values += other.columns[i].values;
    columns[i].unseen += other.columns[i].unseen;
    columns[i].clipped += other.columns[i].clipped;
  }
}

std::vector<std::string> Tally::describe(const std::string& source,
                                         const std::vector<std::string>& names) const {
  std::vector<std::size_t> notable;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].missing + columns[i].unseen + columns[i].clipped > 0) notable.push_back(i);
  }
  // Unseen values come first, as they are the likelier mistake.
  std::ranges::stable_sort(notable, std::greater(), [&](std::size_t i) {
    return std::pair(share(columns[i].unseen, columns[i].values), columns[i].missing);
  });

  const bool is_clean = notable.empty() && !columns.empty();
  std::vector<std::string> lines{fmt::format("data report for {}: {} rows read, {}{}", source, rows,
                                             skipped_text(*this),
                                             is_clean ? "; no value is missing or unseen" : "")};
  for (std::size_t rank = 0; rank < std::min(notable.size(), max_shown_columns); ++rank) {
    const OfColumn& column = columns[notable[rank]];
    std::vector<std::string> parts;
    if (column.missing > 0) {
      parts.push_back(fmt::format("{:.3g}% missing ({} of the rows)",
                                  100 * share(column.missing, rows), column.missing));
    }
    if (column.unseen > 0) {
      parts.push_back(fmt::format("{:.3g}% unseen", 100 * share(column.unseen, column.values)));
    }
    if (column.clipped > 0) {
      parts.push_back(fmt::format("{:.3g}% far beyond the training range, and clipped",
                                  100 * share(column.clipped, rows)));
    }
    const bool is_alarming = share(column.clipped, rows) > warning_share ||
                             share(column.unseen, column.values) > warning_share ||
                             column.missing >= rows;
    lines.push_back(fmt::format("  {}column {}: {}", is_alarming ? "warning: " : "",
                                names.at(notable[rank]), joined(parts, ", ")));
  }
  if (notable.size() > max_shown_columns) {
    lines.push_back(fmt::format("  and {} columns with less", notable.size() - max_shown_columns));
  }
  return lines;
}

}  // namespace troupe
