#include "model/features/survey.hpp"

#include <cmath>
#include <set>

#include "model/features/encoder.hpp"
#include "model/input/block_pipeline.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t guessed_rows = 20'000;

/// Reads a row's numbers before anything is counted, so that a bad row counts nowhere.
void read_numbers(const Survey& survey, const Row& row, std::vector<float>& numbers) {
  numbers.clear();
  for (std::size_t i = 0; i < survey.columns.size(); ++i) {
    const ColumnSurvey& column = survey.columns[i];
    const std::size_t end = numbers.size() + column.moments.size();
    if (column.is_label && row.cells[i].bytes.empty()) {
      throw BadRow{"the label is missing. Fill it in, or set `data.skip_bad_rows`", i};
    }
    if (column.moments.size() == 1) numbers.push_back(row.number(i));
    if (column.moments.size() > 1) {
      row.each_number(i, column.separator, [&](float value) { numbers.push_back(value); });
    }
    numbers.resize(end, NAN);
  }
}

void count_row(const DataSpec& data, const Row& row, const float* numbers, Survey& survey) {
  for (std::size_t i = 0; i < survey.columns.size(); ++i) {
    ColumnSurvey& column = survey.columns[i];
    for (Moments& moments : column.moments) {
      const float value = *numbers++;
      if (std::isnan(value)) continue;
      moments.add(value);
      column.whole_numbers = column.whole_numbers && value == std::floor(value);
    }
    if (!column.counts) continue;
    ValueCounts& counts = *column.counts;
    row.each_token(i, column.separator, [&](std::string_view token) {
      if (column.is_label)
        return counts.add(canonical_label(std::string(token), row.decimal, data.label_map));
      if (row.cells[i].kind != Cell::Kind::int_list || token != "-1") counts.add(token);
    });
  }
  ++survey.rows;
}

void merge(Survey& into, const Survey& part) {
  into.rows += part.rows;
  for (std::size_t i = 0; i < into.columns.size(); ++i) {
    ColumnSurvey& ours = into.columns[i];
    const ColumnSurvey& theirs = part.columns[i];
    for (std::size_t m = 0; m < ours.moments.size(); ++m) ours.moments[m].merge(theirs.moments[m]);
    if (ours.counts && theirs.counts) ours.counts->merge(*theirs.counts);
    ours.whole_numbers &= theirs.whole_numbers;
  }
}

/// A number with a unit or a sign after it, such as "72 kg" or "5.2-".
bool is_quantity(std::string_view text) {
  const std::size_t last_digit = text.find_last_of("0123456789");
  return last_digit != std::string_view::npos && text.size() - last_digit <= 9 &&
         looks_numeric(text.substr(0, last_digit + 1)) &&
         text.substr(0, last_digit).find_first_of("eE") == std::string_view::npos;
}

struct Tally {
  /// Fewer, as in "36 months" and "60 months", are fine as categories.
  static constexpr std::size_t many_quantities = 20;

  std::size_t numbers = 0;
  std::size_t texts = 0;
  std::size_t codes = 0;       ///< Digits with a leading zero, such as postal codes.
  std::size_t quantities = 0;  ///< Among the texts.
  std::set<std::string> some_quantities;
  int width = 1;
  bool ragged = false;

  void add(const Row& row, std::size_t column) {
    const Cell& cell = row.cells[column];
    if (cell.bytes.empty()) return;
    if (cell.kind == Cell::Kind::text) {
      const std::string_view text = cell.bytes;
      const bool is_number = looks_numeric(text);
      ++(is_number ? numbers : texts);
      if (!is_number && is_quantity(text)) {
        ++quantities;
        if (some_quantities.size() < many_quantities) some_quantities.emplace(text);
      }
      codes +=
          text.size() > 1 && text[0] == '0' && text.find_first_not_of("0123456789") == text.npos;
    } else if (cell.kind == Cell::Kind::bytes_list) {
      ++texts;
    } else {
      int count = 0;
      row.each_number(column, 0, [&](float) { ++count; });
      ragged |= cell.kind == Cell::Kind::int_list && count > 1;
      width = std::max(width, count);
      ++numbers;
    }
  }

  /// A few stray texts or units do not make a column text: they are reported when it is read.
  /// A column that starts empty may turn out to be anything, and text holds anything.
  int guess() const {
    const std::size_t measured = some_quantities.size() == many_quantities ? quantities : 0;
    const std::size_t all = numbers + measured;
    return all > 0 && all >= 4 * (texts - measured) && 20 * codes <= all && !ragged ? width : 0;
  }
};

}  // namespace

void run_survey(const DataSpec& data, Survey& survey, const Log& log) {
  ColumnRequest request;
  for (const auto& column : survey.columns) request.wanted.push_back(column.column);
  const RecordFiles files(data.train.patterns, data.records, request, [](std::string_view) {});
  if (files.estimated_bytes() > std::uint64_t{256} << 20U) {
    log("reading the training data once, for the vocabularies and scales that the job leaves out");
  }
  const Survey blank = survey;
  each_block_in_parallel(
      files,
      [&](Block& block) {
        Survey part = blank;
        std::vector<float> numbers;
        files.each_row(block, [&](const Row& row) {
          read_numbers(part, row, numbers);
          count_row(data, row, numbers.data(), part);
        });
        return part;
      },
      [&](const Survey& part) {
        merge(survey, part);
        return true;
      });
  if (survey.rows == 0) throw InputError("{} has no rows to train on", name_list(files.paths()));
}

std::vector<ColumnGuess> guess_columns(const DataSpec& data) {
  const Log quiet = [](std::string_view) {};
  auto names = RecordFiles(data.train.patterns, data.records, {{data.label}}, quiet).columns();
  std::erase(names, "");
  const RecordFiles files(data.train.patterns, data.records, {names}, quiet);
  std::vector<Tally> tallies(names.size());
  std::size_t rows = 0;
  std::size_t blocks = 0;
  for (const Chunk& chunk : files.whole_files()) {
    if (rows >= guessed_rows || blocks >= 16) break;
    RecordFiles::Reader reader(files, chunk);
    for (Block block; rows < guessed_rows && blocks < 16 && reader.next(block); ++blocks) {
      files.each_row(block, [&](const Row& row) {
        if (++rows > guessed_rows) return;
        for (std::size_t i = 0; i < names.size(); ++i) tallies[i].add(row, i);
      });
    }
  }
  std::vector<ColumnGuess> guesses;
  for (std::size_t i = 0; i < names.size(); ++i) {
    guesses.push_back({names[i], tallies[i].guess()});
  }
  return guesses;
}

}  // namespace troupe
