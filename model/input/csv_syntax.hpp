#pragma once

// CSV as text: cells, quotes and the ends of records. It knows nothing of columns.

#include <span>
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

/// Cuts text into records of trimmed cells, which it unquotes in place.
class CsvRecords {
 public:
  CsvRecords(std::span<char> text, CsvSyntax syntax) : text_(text), syntax_(syntax) {}

  /// Moves to the next record that has something in it.
  bool next();

  const std::vector<std::string_view>& cells() const { return cells_; }
  std::size_t start() const { return start_; }
  std::size_t end() const { return at_; }
  /// Whether the text ended inside quotes.
  bool is_unclosed() const { return unclosed_; }

 private:
  void split_plain(std::string_view line);
  void split_quoted();

  std::span<char> text_;
  CsvSyntax syntax_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  bool unclosed_ = false;
  std::vector<std::string_view> cells_;
};

}  // namespace troupe
