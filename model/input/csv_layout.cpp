#include "model/input/csv_layout.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t sampled_records = 500;
constexpr std::size_t max_sampled_cells = 1'000'000;
constexpr std::size_t max_columns = 200'000;
constexpr std::size_t max_title_records = 100;

struct Record {
  Names cells;
  std::size_t end;

  std::size_t filled() const { return cells.size() - std::ranges::count(cells, std::string()); }
  /// Allows for the empty cells that spreadsheets add at the end.
  bool fits(std::size_t count) const {
    return cells.size() >= count &&
           std::all_of(cells.begin() + static_cast<std::ptrdiff_t>(count), cells.end(),
                       [](auto& cell) { return cell.empty(); });
  }
};

/// The start of a file, as read with one separator.
struct Sample {
  CsvSyntax syntax;
  std::vector<Record> records;
};

Sample take_sample(const std::string& path, std::string_view text, bool is_whole,
                   CsvSyntax syntax) {
  if (!is_whole) text = text.substr(0, syntax.whole_records(text));
  std::size_t cells = 0;
  Sample sample{syntax, {}};
  for (CsvRecords records(text, syntax);
       sample.records.size() < sampled_records && cells < max_sampled_cells && records.next();) {
    if (records.is_empty()) continue;
    if (records.cells().size() > max_columns) {
      throw InputError("{}: a row has over {} cells, which is the limit", path, max_columns);
    }
    cells += records.cells().size();
    Record& record = sample.records.emplace_back(Record{{}, records.end()});
    for (const std::string_view cell : records.cells()) record.cells.emplace_back(trimmed(cell));
  }
  return sample;
}

/// A header as people write it: perhaps marked as a comment, as NumPy does.
Names header_names(const Record& record) {
  Names names = record.cells;
  if (names.front().starts_with("# ")) names.front().erase(0, 2);
  while (names.size() > 1 && names.back().empty()) names.pop_back();
  return names;
}

std::size_t count_names(const Names& names, const std::set<std::string>& folded_wanted) {
  std::set<std::string> found;
  for (const auto& name : names) {
    std::string key = folded(name);
    if (folded_wanted.contains(key)) found.insert(std::move(key));
  }
  return found.size();
}

/// Finds names in a list. Letter case and Unicode form count only where they tell two apart.
class NameIndex {
 public:
  explicit NameIndex(const Names& names) : names_(names) {
    for (std::size_t i = 0; i < names.size(); ++i) places_[folded(names[i])].push_back(i);
  }

  bool has(const std::string& name) const { return places_.contains(folded(name)); }

  std::vector<std::size_t> places_of(const std::string& name) const {
    const auto alike = places_.find(folded(name));
    if (alike == places_.end()) return {};
    std::vector<std::size_t> exact = alike->second;
    std::erase_if(exact, [&](std::size_t i) { return names_[i] != name; });
    return exact.empty() ? alike->second : exact;
  }

 private:
  const Names& names_;
  std::unordered_map<std::string, std::vector<std::size_t>> places_;
};

struct Choice {
  const Sample* sample = nullptr;
  std::size_t first_record = 0;  ///< Index in the sample.
  Names columns;
  bool has_header = true;
};

class Detector {
 public:
  Detector(const std::string& path, const RecordOptions& options, const ColumnRequest& request)
      : path_(path), options_(options), request_(request) {}

  Choice choose(const std::vector<Sample>& samples) const {
    if (options_.columns.empty()) {
      Choice named = find_header(samples, request_.wanted);
      if (named.sample != nullptr) return named;
      const auto width = [](const Sample& sample) { return sample.records.front().cells.size(); };
      const Names& first = std::ranges::max_element(samples, {}, width)->records.front().cells;
      throw InputError(
          "{}: no header names the column {}. The first row has {}. Correct the name, or if the "
          "file has no header, list all its columns in `data.columns`",
          path_, in_quotes(request_.wanted.front()), shown(first));
    }
    // A header with the job's own names may have them in another order.
    Choice named = find_header(samples, options_.columns);
    const NameIndex header(named.columns);
    const auto has = [&](auto& name) { return header.has(name); };
    if (named.sample != nullptr && options_.header.value_or(true) &&
        std::ranges::all_of(request_.wanted, has) &&
        2 * std::ranges::count_if(options_.columns, has) > std::ssize(options_.columns)) {
      return named;
    }
    return by_position(samples);
  }

  std::vector<std::size_t> positions(const Names& columns) const {
    const NameIndex index(columns);
    std::vector<std::size_t> all;
    for (const std::string& name : request_.wanted) {
      const auto found = index.places_of(name);
      if (found.empty()) {
        throw InputError("{}: there is no column {}; the nearest is {}. It has {}", path_,
                         in_quotes(name), in_quotes(nearest_name(name, columns)), shown(columns));
      }
      if (found.size() > 1) {
        throw InputError("{}: columns {} and {} are both named {}; rename one", path_, found[0] + 1,
                         found[1] + 1, in_quotes(name));
      }
      all.push_back(found.front());
    }
    return all;
  }

 private:
  static std::string shown(Names names) {
    for (auto& name : names) name = in_quotes(name);
    return name_list(names);
  }

  /// The record with most of the names. Of equals, the one that the next record fits, then the
  /// fuller: a title may mention a column too.
  static Choice find_header(const std::vector<Sample>& samples, const Names& names) {
    std::set<std::string> keys;
    for (const auto& name : names) keys.insert(folded(name));
    Choice best;
    std::tuple<std::size_t, bool, std::size_t> best_score{};
    for (const Sample& sample : samples) {
      const auto& records = sample.records;
      for (std::size_t i = 0; i < std::min(records.size(), max_title_records); ++i) {
        Names header = header_names(records[i]);
        const std::tuple score(count_names(header, keys),
                               i + 1 == records.size() || records[i + 1].fits(header.size()),
                               records[i].filled());
        if (std::get<0>(score) == 0 || score <= best_score) continue;
        best_score = score;
        best = {&sample, i + 1, std::move(header)};
        // Rows below a plausible header are data, even if a cell there repeats a name.
        if (std::get<0>(score) == keys.size() && 2 * records[i].filled() > records.back().filled())
          break;
      }
    }
    return best;
  }

  Choice by_position(const std::vector<Sample>& samples) const {
    Names unlabelled = options_.columns;
    const NameIndex labels(request_.labels);
    const NameIndex wanted(request_.wanted);
    std::erase_if(unlabelled,
                  [&](const std::string& name) { return labels.has(name) && !wanted.has(name); });
    Choice best;
    std::ptrdiff_t most = 0;
    for (const Names& columns : {options_.columns, unlabelled}) {
      for (const Sample& sample : samples) {
        const auto fitting = std::ranges::count_if(
            sample.records, [&](const Record& record) { return record.fits(columns.size()); });
        if (fitting > most) best = {&sample, 0, columns};
        most = std::max(most, fitting);
      }
    }
    if (best.sample == nullptr) {
      std::size_t cells = 0;
      for (const Sample& sample : samples)
        cells = std::max(cells, sample.records.back().cells.size());
      throw InputError("{}: its rows have {} cells, but `data.columns` has {} names; name them all",
                       path_, cells, options_.columns.size());
    }
    const auto& records = best.sample->records;
    while (best.first_record + 1 < records.size() &&
           is_title(records[best.first_record], best.columns.size())) {
      ++best.first_record;
    }
    best.has_header =
        options_.header.value_or(is_header(std::span(records).subspan(best.first_record)));
    if (best.has_header) ++best.first_record;
    return best;
  }

  /// A first row that merely lacks a cell or two is no title: it must be reported.
  static bool is_title(const Record& record, std::size_t columns) {
    const std::string& first = record.cells.front();
    if (first.empty() || looks_numeric(first)) return false;
    if (record.fits(columns)) return record.filled() == 1 && columns > 2;
    return first.starts_with('#') || record.filled() == 1 || 2 * record.filled() <= columns;
  }

  /// Whether the first record has text in at least half of the columns that then hold numbers.
  bool is_header(std::span<const Record> records) const {
    const Names markers = options_.missing.value_or(usual_missing_markers(ColumnType::number));
    const NameIndex missing(markers);
    const auto is_text = [&](const std::string& cell) {
      return !cell.empty() && !looks_numeric(cell) && !missing.has(cell);
    };
    std::size_t numeric = 0;
    std::size_t titled = 0;
    for (std::size_t column = 0; column < records.front().cells.size(); ++column) {
      std::size_t numbers = 0;
      std::size_t texts = 0;
      for (const Record& record : records.subspan(1)) {
        if (column >= record.cells.size()) continue;
        numbers += looks_numeric(record.cells[column]) ? 1 : 0;
        texts += is_text(record.cells[column]) ? 1 : 0;
      }
      if (numbers <= 4 * texts) continue;
      ++numeric;
      titled += is_text(records.front().cells[column]) ? 1 : 0;
    }
    return titled > 0 && (titled == numeric || (titled >= 2 && 2 * titled >= numeric));
  }

  const std::string& path_;
  const RecordOptions& options_;
  const ColumnRequest& request_;
};

Decimal detect_decimal(std::span<const Record> records, char separator, char given) {
  if (given != 0) return given == ',' ? Decimal::comma : Decimal::point;
  std::size_t points = 0;
  std::size_t commas = 0;
  bool unclear_comma = false;
  for (const Record& record : records) {
    for (const std::string& cell : record.cells) {
      const std::size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos) continue;
      if (parse_number<double>(cell, Decimal::either)) {
        ++(cell[mark] == ',' ? commas : points);
      } else {
        unclear_comma |= cell[mark] == ',' && looks_numeric(cell);
      }
    }
  }
  if (commas > points) return Decimal::comma;
  return points > 0 || (separator != ';' && (separator == ',' || !unclear_comma)) ? Decimal::point
                                                                                  : Decimal::either;
}

std::vector<double> usual_sizes(std::span<const Record> records, const CsvLayout& layout) {
  std::vector<double> sizes;
  for (std::size_t column = 0; column < layout.columns.size(); ++column) {
    double sum = 0;
    double numbers = 0;
    double filled = 0;
    for (const Record& record : records) {
      if (column >= record.cells.size() || record.cells[column].empty()) continue;
      const auto number = parse_number<double>(record.cells[column], layout.decimal);
      sum += std::abs(number.value_or(0));
      numbers += number ? 1 : 0;
      ++filled;
    }
    sizes.push_back(2 * numbers > filled ? sum / numbers : NAN);
  }
  return sizes;
}

}  // namespace

CsvLayout detect_csv_layout(const std::string& path, std::string_view head, bool is_whole,
                            const RecordOptions& options, const ColumnRequest& request) {
  const std::size_t mark = head.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  head.remove_prefix(mark);
  const bool old_mac = std::ranges::count(head, '\r') > 2 * std::ranges::count(head, '\n') + 1 ||
                       head.find('\n') == std::string_view::npos;
  std::vector<Sample> samples;
  for (const char separator :
       options.separator != 0 ? std::string(1, options.separator) : ",;\t|") {
    if (!samples.empty() && head.find(separator) == std::string_view::npos) continue;
    Sample sample = take_sample(path, head, is_whole, {separator, old_mac ? '\r' : '\n'});
    if (!sample.records.empty()) samples.push_back(std::move(sample));
  }
  if (samples.empty()) {
    // An empty part among many files is normal. It has no rows in which to look for columns.
    if (is_whole) return {.first_record = mark + head.size()};
    throw InputError("{}: the first row is too long; is a quote left open?", path);
  }

  const Detector detector(path, options, request);
  Choice choice = detector.choose(samples);
  const auto& records = choice.sample->records;
  CsvLayout layout{choice.sample->syntax};
  layout.decimal = detect_decimal(std::span(records).subspan(choice.first_record),
                                  layout.syntax.separator, options.decimal);
  layout.first_record =
      mark + (choice.first_record == 0 ? 0 : records[choice.first_record - 1].end);
  layout.columns = std::move(choice.columns);
  layout.positions = detector.positions(layout.columns);
  if (choice.has_header) layout.header = header_names(records[choice.first_record - 1]);
  layout.usual_sizes = usual_sizes(std::span(records).subspan(choice.first_record), layout);
  return layout;
}

}  // namespace troupe
