#include "model/features/column_profile.hpp"

#include <algorithm>
#include <cmath>

namespace troupe {
namespace {

/// Past this many different fractions, with no text among them, a column is surely numeric.
constexpr std::uint64_t max_counted_fractions = 64;
/// A block stops trying to read dates once so many more of its texts were none.
constexpr std::uint64_t max_failed_dates = 20;

/// A number with a unit or a sign after it, such as "72 kg" or "5.2-".
bool is_quantity(std::string_view text) {
  const std::size_t last_digit = text.find_last_of("0123456789");
  return last_digit != std::string_view::npos && text.size() - last_digit <= 9 &&
         looks_numeric(text.substr(0, last_digit + 1)) &&
         text.substr(0, last_digit).find_first_of("eE") == std::string_view::npos;
}

void remember(std::string_view text, std::set<std::string>& some) {
  if (some.size() < ColumnProfile::many_texts) some.emplace(text);
}

Column numeric_column(const ColumnQuestion& question) {
  const bool is_exact = question.type == ColumnType::exact;
  return {.type = ColumnType::number,
          .missing = usual_missing_markers(is_exact ? ColumnType::exact : ColumnType::number)};
}

}  // namespace

int ColumnProfile::usual_year() const {
  return dates.moments().count > 0 ? parts_of_date(dates.moments().mean).year : default_usual_year;
}

void ColumnProfile::merge(const ColumnProfile& block) {
  for (const auto count :
       {&ColumnProfile::empty, &ColumnProfile::markers, &ColumnProfile::numbers,
        &ColumnProfile::truths, &ColumnProfile::spelt_dates, &ColumnProfile::decorated,
        &ColumnProfile::texts, &ColumnProfile::fractions, &ColumnProfile::zero_padded,
        &ColumnProfile::quantities, &ColumnProfile::unclear_dates}) {
    this->*count += block.*count;
  }
  for (const std::string& text : block.some_quantities) remember(text, some_quantities);
  for (const std::string& text : block.some_words) remember(text, some_words);
  first_numbers.merge(block.first_numbers);
  later_numbers.resize(std::max(later_numbers.size(), block.later_numbers.size()));
  for (std::size_t i = 0; i < block.later_numbers.size(); ++i) {
    later_numbers[i].merge(block.later_numbers[i]);
  }
  is_ragged |= block.is_ragged;
  dates.merge(block.dates);
  if (date_order == DateOrder::unknown) date_order = block.date_order;
  if (!block.counts) counts.reset();
  if (counts) counts->merge(*block.counts);
}

ColumnProfiler::ColumnProfiler(ColumnQuestion question, std::size_t index,
                               const RecordOptions& options)
    : question_(std::move(question)), reader_(numeric_column(question_), index, options) {}

ColumnProfile ColumnProfiler::blank() const {
  ColumnProfile profile;
  if (question_.max_values > 0) profile.counts = ValueCounts(question_.max_values);
  return profile;
}

void ColumnProfiler::add(const Cell& cell, const Row& row, double signal,
                         ColumnProfile& profile) const {
  std::size_t position = 0;
  if (cell.holds_numbers()) {
    cell.each_number([&](double value) {
      if (std::isfinite(value)) add_number(value, position, profile);
      ++position;
    });
    if (profile.counts) {
      cell.each_text(0, [&](std::string_view text) { count(text, row, signal, profile); });
    }
  } else {
    cell.each_text(question_.separator, [&](std::string_view text) {
      add_text(trimmed(text), position++, row, profile);
      if (profile.counts) count(text, row, signal, profile);
    });
  }
  profile.empty += position == 0 ? 1 : 0;
  profile.is_ragged |= position > 1 && cell.kind != Cell::Kind::float_list;
}

void ColumnProfiler::add_number(double value, std::size_t position, ColumnProfile& profile) const {
  ++profile.numbers;
  profile.fractions += value != std::floor(value) ? 1 : 0;
  if (position > 0) {
    profile.later_numbers.resize(std::max(profile.later_numbers.size(), position));
    return profile.later_numbers[position - 1].add(value);
  }
  profile.first_numbers.add(value);
  const bool expects_date = question_.type == ColumnType::date ||
                            (question_.least_date && value >= *question_.least_date);
  if (const auto date = expects_date ? date_of_number(value) : date_of_digits(value)) {
    profile.dates.add(*date);
  }
}

void ColumnProfiler::add_text(std::string_view text, std::size_t position, const Row& row,
                              ColumnProfile& profile) const {
  if (text.empty() || reader_.is_marker(text)) {
    ++profile.markers;
    return;
  }
  if (const auto number = parse_number<double>(text, row.decimal)) {
    const bool is_padded = text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
    profile.zero_padded += is_padded && *number == std::floor(*number) ? 1 : 0;
    return add_number(*number, position, profile);
  }
  if (std::ranges::any_of(text, [](unsigned char c) { return c > 127 || c < ' '; })) {
    const std::string plain = normalized(text);
    if (plain != text) return add_text(plain, position, row, profile);
  }
  const bool may_be_truth = text.size() >= 4 || question_.type == ColumnType::boolean;
  if (const auto truth = may_be_truth ? parse_boolean(text) : std::nullopt) {
    ++profile.truths;
    return profile.first_numbers.add(*truth ? 1 : 0);
  }
  if (add_date(text, row, profile)) return;
  if (looks_numeric(text)) {
    ++profile.decorated;
  } else if (is_quantity(text)) {
    ++profile.texts;
    ++profile.quantities;
    remember(text, profile.some_quantities);
  } else {
    ++profile.texts;
    remember(text, profile.some_words);
  }
}

bool ColumnProfiler::add_date(std::string_view text, const Row& row, ColumnProfile& profile) const {
  const bool is_hopeless = profile.texts > profile.spelt_dates + max_failed_dates;
  if (is_hopeless && question_.type != ColumnType::date) return false;
  const DateReadings date = parse_date(text);
  if (!date.is_date()) return false;
  ++profile.spelt_dates;
  if (profile.date_order == DateOrder::unknown) profile.date_order = date.proven_order();
  if (const auto seconds = reader_.resolve(date, row)) {
    profile.dates.add(*seconds);
  } else {
    ++profile.unclear_dates;
  }
  return true;
}

void ColumnProfiler::count(std::string_view text, const Row& row, double signal,
                           ColumnProfile& profile) const {
  // What a value means may depend on its file, which is known only now.
  const bool is_verbatim = question_.type && Column{.type = *question_.type}.is_verbatim();
  if (!is_verbatim && row.decimal != Decimal::point && text.find(',') != std::string_view::npos &&
      parse_number<double>(text, row.decimal)) {
    std::string with_point(text);
    std::ranges::replace(with_point, ',', '.');
    profile.counts->add(with_point, signal);
  } else {
    profile.counts->add(text, signal);
  }
  const bool is_continuous = profile.fractions > max_counted_fractions && profile.texts == 0 &&
                             profile.counts->distinct() > max_counted_fractions;
  if (is_continuous && question_.may_stop_counting) profile.counts.reset();
}

}  // namespace troupe
