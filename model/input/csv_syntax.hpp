#pragma once

// CSV as text: cells, quotes and the ends of records. It knows nothing of columns.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

struct CsvSyntax {
  char separator = ',';
  char newline = '\n';

  /// How much of `text`, which starts with a record, is whole records.
  std::size_t whole_records(std::string_view text) const;

  /// The start of a record in text taken from anywhere in a file, or npos. It depends only on the
  /// text up to `csv_lookahead` past the first line break, so that all readers agree on it.
  std::size_t next_record(std::string_view text) const;
};

constexpr std::size_t csv_lookahead = std::size_t{64} * 1024;

/// Cuts text into records, and those into unquoted cells, which keep the spaces around them.
class CsvRecords {
 public:
  /// How the quotes of a record that runs over several lines look.
  enum class Quotes : std::uint8_t { sound, odd, unclosed };

  CsvRecords(std::string_view text, CsvSyntax syntax) : text_(text), syntax_(syntax) {}

  /// Moves to the next record, which may be a blank line.
  bool next();
  /// Makes the next record start at this one's second line.
  void cut_to_first_line();

  /// Valid until the next call of `next`.
  const std::vector<std::string_view>& cells() const { return cells_; }
  bool is_empty() const;
  std::size_t start() const { return start_; }
  std::size_t end() const { return at_; }
  /// The record as it is written, without its line end.
  std::string_view text() const;
  /// Whether a quote was open at the end of its first line.
  bool runs_on() const { return runs_on_; }
  Quotes quotes() const { return quotes_; }

 private:
  void split_quoted();

  std::string_view text_;
  CsvSyntax syntax_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  bool runs_on_ = false;
  Quotes quotes_ = Quotes::sound;
  std::vector<std::string_view> cells_;
  std::string unquoted_;
  std::vector<std::size_t> cell_ends_;
};

/// Appends the cells of a line, taking any quote as a plain character.
void split_line(std::string_view line, char separator, std::vector<std::string_view>& cells);

}  // namespace troupe
