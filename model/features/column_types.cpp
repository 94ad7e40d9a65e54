#include "model/features/column_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/features/vocabulary.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

/// A column of whole numbers and words with no more values than this is a set of grades.
constexpr double max_grades = 50;
/// With more values than this, a column is judged by their look, and not only by their clashes.
constexpr double max_words = 1000;

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

bool is_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return text.ends_with(ending); });
}

ColumnReader speller(ColumnType type) { return {{.type = type}, 0, {}}; }

/// The values that no type takes for missing.
Names written_values(const ColumnProfile& profile) {
  const ColumnType type = ColumnType::number;
  const ColumnReader reader({.type = type, .missing = usual_missing_markers(type)}, 0, {});
  Names values;
  for (auto& entry : profile.counts.value().entries()) {
    if (!reader.is_marker(entry.value)) values.push_back(std::move(entry.value));
  }
  return values;
}

/// The values that are one under `loose` and not under `strict`, group by group.
std::vector<Names> clashes(const Names& values, ColumnType loose, ColumnType strict) {
  const ColumnReader joiner = speller(loose);
  const ColumnReader splitter = speller(strict);
  std::unordered_map<std::string, Names> by_key;
  for (const std::string& value : values) {
    Names& group = by_key[joiner.canonical(value)];
    std::string spelling = splitter.canonical(value);
    if (std::ranges::count(group, spelling) == 0) group.push_back(std::move(spelling));
  }
  std::vector<Names> groups;
  for (auto& entry : by_key) {
    if (entry.second.size() > 1) groups.push_back(std::move(entry.second));
  }
  std::ranges::sort(groups);
  return groups;
}

/// As in "dQw4w9WgXcQ", and not as in "Oslo" or "OSLO".
bool has_inner_capital(const std::string& text) {
  const auto first_small = std::ranges::find_if(text, is_lower);
  return text.find_first_of(" -") == std::string::npos &&
         std::any_of(first_small, text.end(), is_upper);
}

/// People type a word in small letters, in capitals, or in its one proper way. Any other clash,
/// and any between one or two letters, as of the genes AA and Aa, may be meant.
bool case_may_be_meant(const Names& spellings) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; };
  const auto is_mixed = [](const std::string& text) {
    return std::ranges::any_of(text, is_lower) && std::ranges::any_of(text, is_upper);
  };
  const bool is_word = parse_boolean(spellings.front()) && spellings.front().size() > 1;
  const bool is_short = std::ranges::count_if(spellings.front(), is_letter) < 3 && !is_word;
  return is_short || (std::ranges::count_if(spellings, is_mixed) > 1 &&
                      std::ranges::any_of(spellings, has_inner_capital));
}

bool case_counts(const Names& values, const ValueCounts& counts) {
  const auto odd = static_cast<std::size_t>(std::ranges::count_if(values, has_inner_capital));
  const bool is_open_ended =
      counts.distinct() > max_words || 2 * counts.distinct() > counts.total();
  if (is_open_ended && 2 * odd > values.size()) return true;
  return std::ranges::any_of(clashes(values, ColumnType::text, ColumnType::code),
                             case_may_be_meant);
}

bool is_one_pair_of_truths(const Names& values) {
  std::set<std::string> words;
  for (const std::string& value : values) words.insert(folded(value));
  const auto within = [&](const std::set<std::string>& pair) {
    return std::ranges::includes(pair, words);
  };
  return within({"false", "true"}) || within({"no", "yes"});
}

/// Such as EU, AS and APAC, or the elements K and Mg.
bool is_short_code(const std::string& text) {
  const auto is_letter = [](char c) { return is_lower(c) || is_upper(c); };
  return (text.size() <= 2 && std::ranges::all_of(text, is_letter)) ||
         (text.size() <= 5 && std::ranges::all_of(text, is_upper));
}

}  // namespace

bool is_named_like_a_category(const std::string& name) {
  const std::string lower = folded(name);
  const bool is_plain_word =
      ends_with_any(lower, {"aid", "acid", "bid", "valid", "liquid", "solid", "fluid", "lipid",
                            "grid", "humid", "covid", "hybrid", "rapid", "oid", "kid"});
  const bool is_postal = lower.find("zip") != std::string::npos ||
                         lower.find("postal") != std::string::npos || lower == "plz";
  return (lower.ends_with("id") && !is_plain_word) || lower.starts_with("id_") || is_postal ||
         ends_with_any(lower, {"code", "key", "sku", "fips"}) || lower == "index" ||
         lower == "no" || lower == "row" || lower.starts_with("unnamed");
}

std::optional<double> least_date_number(const std::string& name) {
  constexpr double least_spreadsheet_day = 20'000;
  constexpr double least_unix_second = 1e8;
  const std::string lower = folded(name);
  // Durations are as large as a spreadsheet's days, so only the very word will do for those.
  const bool is_date = lower == "date" || ends_with_any(lower, {"_date", " date", ".date"}) ||
                       name.ends_with("Date");
  if (is_date) return least_spreadsheet_day;
  const auto has = [&](const char* word) { return lower.find(word) != std::string::npos; };
  const bool is_time = has("time") || has("date") || has("stamp") || has("epoch") ||
                       has("created") || has("updated") || lower == "ts" ||
                       ends_with_any(lower, {"_ts", "_at"});
  return is_time ? std::optional(least_unix_second) : std::nullopt;
}

bool holds_dates(const ColumnProfile& profile) {
  const auto dates =
      static_cast<std::uint64_t>(profile.dates.moments().count) + profile.unclear_dates;
  // Numbers are dates only if all of them are. Among spelt ones, a slip is reported when it is
  // read.
  const bool has_enough =
      dates == profile.filled() || 20 * profile.spelt_dates >= 19 * profile.filled();
  return dates > 0 && has_enough && !profile.is_ragged;
}

bool holds_numbers(const ColumnProfile& profile) {
  const bool has_units = profile.some_quantities.size() == ColumnProfile::many_texts;
  const std::uint64_t measured = has_units ? profile.quantities : 0;
  const std::uint64_t numbers = profile.numbers + profile.decorated + measured;
  const std::uint64_t words = profile.filled() - numbers;
  // One or two words among many different numbers, such as #DIV/0!, are gaps and no categories.
  const bool has_many_values = !profile.counts || profile.counts->distinct() > max_grades;
  const bool words_are_gaps = has_many_values && profile.spelt_dates == 0 &&
                              words == profile.texts && profile.quantities == 0 &&
                              profile.some_words.size() <= 2;
  if (numbers == 0 || (numbers < 4 * words && !words_are_gaps) || profile.is_ragged) return false;
  if (20 * profile.zero_padded > numbers && profile.fractions == 0) return false;
  if (profile.some_words.size() == ColumnProfile::many_texts) return false;
  // As in 1, 2, 3 and "4+".
  const bool is_graded = profile.counts && profile.counts->distinct() <= max_grades &&
                         profile.fractions == 0 && words > 1 && 50 * words >= numbers;
  return !is_graded;
}

ColumnType category_type(const ColumnProfile& profile) {
  if (profile.spelt_dates > 0 && holds_dates(profile)) return ColumnType::date;
  const Names values = written_values(profile);
  if (values.empty()) return ColumnType::text;
  if (profile.numbers == profile.filled() && profile.fractions == 0) {
    // Spreadsheets drop leading zeros, so those count only where 7 and 007 both occur.
    const bool zeros_count =
        profile.zero_padded > 0 && !clashes(values, ColumnType::integer, ColumnType::text).empty();
    return zeros_count ? ColumnType::text : ColumnType::integer;
  }
  if (profile.fractions > 0) {
    // Among codes such as 250.1 and 250.10, 250 and 250.0 differ too.
    const auto alike = clashes(values, ColumnType::number, ColumnType::trimmed);
    if (!alike.empty()) return ColumnType::trimmed;
    if (profile.numbers == profile.filled()) return ColumnType::number;
  }
  if (is_one_pair_of_truths(values)) return ColumnType::boolean;
  return case_counts(values, *profile.counts) ? ColumnType::code : ColumnType::text;
}

bool holds_decimal_codes(const ColumnProfile& profile) {
  const Names values = written_values(profile);
  auto alike = clashes(values, ColumnType::number, ColumnType::trimmed);
  std::erase_if(alike,
                [](const Names& group) { return integer_digits(group.front(), Decimal::point); });
  // Where most numbers have two spellings, two programs wrote the file.
  return !alike.empty() && 3 * alike.size() <= values.size();
}

ColumnType type_that_separates(const Names& listed, ColumnType type) {
  const auto is_padded = [](const std::string& value) { return trimmed(value) != value; };
  if (std::ranges::any_of(listed, is_padded) && Column{.type = type}.is_verbatim()) {
    return ColumnType::exact;
  }
  for (const ColumnType candidate : {type, ColumnType::code}) {
    const bool is_looser = candidate == ColumnType::code && Column{.type = type}.is_verbatim();
    try {
      if (!is_looser && Vocabulary(listed, speller(candidate)).size() == listed.size()) {
        return candidate;
      }
    } catch (const BadRow&) {
      // A listed date that has two meanings can only be matched as it is written.
    }
  }
  return std::ranges::any_of(listed, is_padded) ? ColumnType::exact : ColumnType::trimmed;
}

Names missing_markers(ColumnType type, const ColumnProfile& profile) {
  Names markers = usual_missing_markers(type);
  const bool holds_words = markers == usual_missing_markers(ColumnType::text);
  if (!holds_words || !profile.counts) return markers;
  const Names values = written_values(profile);
  const auto codes = static_cast<std::size_t>(std::ranges::count_if(values, is_short_code));
  // A writer that leaves missing cells empty means something else by NA.
  const bool has_both = profile.empty > 0 && profile.markers > 0;
  const auto is_region = [](const std::string& value) {
    return value == "EU" || value == "EMEA" || value == "APAC" || value == "LATAM";
  };
  if (2 * codes > values.size() || has_both || std::ranges::any_of(values, is_region)) {
    const auto entries = profile.counts->entries();
    const auto is_na = [](const auto& entry) { return same_name(entry.value, "NA"); };
    if (std::ranges::any_of(entries, is_na)) std::erase(markers, "NA");
  }
  return markers;
}

std::vector<Category> categories_of(const ColumnProfile& profile, const ColumnReader& reader) {
  const ColumnType type = reader.type();
  const bool shows_spelling =
      type == ColumnType::text || type == ColumnType::code || type == ColumnType::boolean;
  auto entries = profile.counts.value().entries();
  std::ranges::stable_sort(entries, std::greater(), &ValueCounts::Entry::count);
  std::map<std::string, Category> by_key;
  for (const ValueCounts::Entry& entry : entries) {
    if (reader.is_marker(entry.value)) continue;
    std::string key;
    try {
      key = reader.canonical(entry.value);
    } catch (const BadRow&) {
      continue;  // Reading its row will report it, with its place.
    }
    if (key.empty() || reader.is_marker(key)) continue;
    Category& category = by_key[key];
    // The most frequent spelling comes first.
    const bool keeps_zeros = type == ColumnType::integer && is_digits(entry.value);
    if (category.count == 0) category = {key, shows_spelling || keeps_zeros ? entry.value : key};
    category.count += entry.count;
    category.signal += entry.signal;
  }
  std::vector<std::pair<std::optional<double>, Category>> numbered;
  numbered.reserve(by_key.size());
  for (auto& [key, category] : by_key) {
    numbered.emplace_back(parse_number<double>(key, Decimal::point), std::move(category));
  }
  if (std::ranges::all_of(numbered, [](const auto& pair) { return pair.first.has_value(); })) {
    std::ranges::stable_sort(numbered, {}, [](const auto& pair) { return *pair.first; });
  }
  std::vector<Category> categories;
  categories.reserve(numbered.size());
  for (auto& pair : numbered) categories.push_back(std::move(pair.second));
  return categories;
}

std::string note_on_spellings(const Column& column, const ColumnProfile& profile,
                              const ColumnReader& reader) {
  if (column.type == ColumnType::date || profile.counts.value().distinct() > max_words) return "";
  std::map<std::string, std::string> first_alike;
  std::string joined_note;
  for (const std::string& value : written_values(profile)) {
    std::string look = folded(value);
    if (look.ends_with('.')) look.pop_back();
    const auto [first, is_new] = first_alike.try_emplace(look, value);
    if (is_new) continue;
    const std::string pair = fmt::format("column {} has {} and {}", column.name,
                                         in_quotes(first->second), in_quotes(value));
    if (reader.canonical(first->second) != reader.canonical(value)) {
      return "warning: " + pair +
             ", which count as different values; spell them alike if they are one";
    }
    joined_note =
        pair + ", which count as one value; to keep them apart, make it `exact` in `data.types`";
  }
  return joined_note;
}

}  // namespace troupe
