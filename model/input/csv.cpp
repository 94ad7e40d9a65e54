#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "model/input/byte_reader.hpp"
#include "model/input/csv_totals.hpp"
#include "model/input/date.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Subtotals with no title are looked for in files up to this size, as reports are.
constexpr std::uint64_t max_rollup_bytes = 2U << 20U;

class CsvFormat final : public RecordFormat {
 public:
  CsvFormat(std::string path, CsvLayout layout, const RecordOptions& options,
            const ColumnRequest& request)
      : path_(std::move(path)),
        layout_(std::move(layout)),
        untrimmed_(request.untrimmed),
        wants_empty_rows_(request.wants_empty_rows),
        skips_totals_(options.skip_totals.value_or(true)),
        values_like_totals_(request.values_like_totals),
        is_small_(FileStamp::of(path_).bytes <= max_rollup_bytes) {}

  std::vector<std::string> columns() const override { return layout_.columns; }
  std::size_t first_record() const override { return layout_.first_record; }
  std::size_t whole_records(std::string_view bytes) const override {
    return layout_.syntax.whole_records(bytes);
  }
  std::size_t next_record(std::string_view bytes) const override {
    return layout_.syntax.next_record(bytes);
  }

  void parse(const Block& block, FunctionRef<void(const Row&)> visit,
             OnSkip on_skip) const override {
    std::vector<Cell> cells(layout_.positions.size());
    const std::size_t content_end = block.ends_file ? end_of_content(block.bytes) : SIZE_MAX;
    for (CsvRecords records(block.bytes, layout_.syntax); records.next();) {
      try {
        if (records.runs_on()) check_quotes(records);
        if (is_blank_line(records)) continue;
        const bool is_last = records.end() >= content_end;
        if (const auto skip = reason_to_skip(records, block, is_last)) {
          on_skip(*skip, {}, records.start());
          continue;
        }
        pick_wanted(records.cells(), cells);
        visit({cells, layout_.decimal, this, records.start()});
      } catch (const BadRow& bad) {
        on_skip(Skip::bad, bad, records.start());
      }
    }
  }

  DateOrder date_order(std::size_t column) const override {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = date_orders_.try_emplace(column, DateOrder::unknown);
    if (!is_new) return known->second;
    const std::size_t position = layout_.positions[column];
    DateOrder& order = known->second;
    each_record([&](Cells cells, std::uint64_t /*offset*/) {
      if (position < cells.size()) order = parse_date(trimmed(cells[position])).proven_order();
      return order == DateOrder::unknown;
    });
    return order;
  }

  std::string locate(std::uint64_t offset, std::optional<std::size_t> column) const override {
    ByteReader reader(path_);
    std::uint64_t line = 1;
    for (std::string text; offset > 0; text.clear()) {
      const std::size_t count = std::min<std::uint64_t>(offset, 1U << 20U);
      offset = reader.append_to(text, count) ? offset - count : 0;
      line += std::ranges::count(text, layout_.syntax.newline);
    }
    if (!column) return fmt::format("{}:{}", path_, line);
    const std::size_t position = layout_.positions[*column];
    return fmt::format("{}:{}: column {} ({})", path_, line, position + 1,
                       layout_.columns[position]);
  }

 private:
  /// Visits the records that have something in them, until `visit` returns false.
  void each_record(FunctionRef<bool(Cells, std::uint64_t offset)> visit) const {
    each_block(path_, [&](const Block& block) {
      for (CsvRecords records(block.bytes, layout_.syntax); records.next();) {
        if (records.is_empty() || is_header(records.cells())) continue;
        if (!visit(records.cells(), block.offset + records.start())) return false;
      }
      return true;
    });
  }

  /// Where only empty rows follow.
  std::size_t end_of_content(std::string_view text) const {
    const std::string empty_row_characters = std::string("\r\n\t \"") + layout_.syntax.separator;
    return text.find_last_not_of(empty_row_characters) + 1;
  }

  /// In a file of one column, an empty line is an empty cell.
  bool is_blank_line(const CsvRecords& records) const {
    return records.cells().size() == 1 && layout_.columns.size() != 1 && records.is_empty();
  }

  /// Throws a BadRow if the record should be a row, and has the wrong number of cells.
  std::optional<Skip> reason_to_skip(const CsvRecords& records, const Block& block,
                                     bool is_last) const {
    const Cells cells = records.cells();
    if (records.is_empty()) return wants_empty_rows_ ? std::nullopt : std::optional(Skip::empty);
    if (skips_totals_ && is_header(cells)) return Skip::header;
    if (skips_totals_ && may_be_totals(records, block, is_last) &&
        is_totals(block.offset + records.start())) {
      return Skip::totals;
    }
    if (fits(cells)) return std::nullopt;
    if (trimmed(cells.front()).starts_with("# ")) return Skip::comment;
    throw BadRow{fmt::format(
        "the row has {} cells, not {}. Fix it (a cell with a {} needs quotes), or set "
        "`data.skip_bad_rows`",
        cells.size(), layout_.columns.size(), in_quotes({&layout_.syntax.separator, 1}))};
  }

  /// Allows for the empty cells that spreadsheets add at the end.
  bool fits(Cells cells) const {
    const auto is_empty = [](std::string_view cell) { return trimmed(cell).empty(); };
    return cells.size() >= layout_.columns.size() &&
           std::ranges::all_of(cells.subspan(layout_.columns.size()), is_empty);
  }

  void pick_wanted(Cells found, std::span<Cell> cells) const {
    if (found.size() < layout_.columns.size()) {  // An empty row may be short.
      std::ranges::fill(cells, Cell{});
      return;
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i].bytes = trimmed(found[layout_.positions[i]]);
    }
    for (const std::size_t i : untrimmed_) cells[i].bytes = found[layout_.positions[i]];
  }

  /// Files that were joined end to end bring their headers along.
  bool is_header(Cells cells) const {
    const auto& header = layout_.header;
    if (header.empty() || cells.size() < header.size()) return false;
    for (std::size_t i = header.size() - 1; i > 0; --i) {
      if (!same_name(trimmed(cells[i]), header[i])) return false;
    }
    std::string_view first = cells.front();
    if (first.starts_with(byte_order_mark)) first.remove_prefix(byte_order_mark.size());
    if (first.size() > 1 && first.starts_with('"')) first = first.substr(1, first.size() - 2);
    return same_name(trimmed(first), header.front());
  }

  /// A quick look, which spares most files the reading that `is_totals` needs.
  bool may_be_totals(const CsvRecords& records, const Block& block, bool is_last) const {
    const std::string_view title = totals_title(records.cells(), layout_);
    // "Average" is a common value, and a row of means stands at the end.
    if (!title.empty()) return block.ends_file || !is_title_of_means(title);
    if (is_small_ && has_blank_title(records.cells(), layout_)) {
      return has_outsized_numbers(records.cells(), layout_, 0);
    }
    if (!is_last) return false;
    const auto rows_above = static_cast<double>(block.offset + records.start()) /
                            static_cast<double>(records.end() - records.start());
    return has_outsized_numbers(records.cells(), layout_, rows_above);
  }

  bool is_totals(std::uint64_t offset) const {
    const std::lock_guard lock(mutex_);
    if (!totals_) {
      TotalsFinder finder(layout_, values_like_totals_);
      each_record([&](Cells row, std::uint64_t at) {
        finder.add(row, at);
        return true;
      });
      totals_ = finder.finish();
    }
    return std::ranges::binary_search(*totals_, offset);
  }

  /// A stray quote makes one cell of all up to the next quote, and so swallows rows.
  void check_quotes(CsvRecords& records) const {
    using Quotes = CsvRecords::Quotes;
    const Quotes quotes = records.quotes();
    const std::size_t rows = count_swallowed_rows(records.text(), quotes == Quotes::odd);
    if (quotes != Quotes::unclosed && rows == 0) return;
    records.cut_to_first_line();
    if (quotes == Quotes::unclosed) {
      throw BadRow{
          "a quote opens here and never closes; remove it. If the file is sound, it has a quoted "
          "cell of over 64 kB: gzip it and set `data.order: blocks`, so that it is read in order"};
    }
    throw BadRow{fmt::format(
        "a quote opens here, and would swallow the next {} row(s). Remove it, or put its cell in "
        "quotes and double it",
        rows)};
  }

  /// The lines after the first, if they look like rows of their own; else 0.
  std::size_t count_swallowed_rows(std::string_view record, bool has_odd_quotes) const {
    std::vector<std::string_view> lines;
    split_line(record, layout_.syntax.newline, lines);
    std::erase_if(lines, [](std::string_view line) { return trimmed(line).empty(); });
    std::size_t rows = 0;
    std::vector<std::string_view> cells;
    for (const std::string_view line : lines) {
      cells.clear();
      split_line(line, layout_.syntax.separator, cells);
      rows += fits(cells) && has_its_numbers(cells) ? 1 : 0;
    }
    if (lines.size() < 2) return 0;
    // No careful writer made odd quotes, so one line like a row is proof enough.
    if (has_odd_quotes) return rows > 0 ? lines.size() - 1 : 0;
    // With one or two columns of text, the lines of a real cell may well look like rows.
    const bool is_telling =
        layout_.columns.size() > 2 ||
        !std::ranges::all_of(layout_.usual_sizes, [](double size) { return std::isnan(size); });
    return is_telling && rows == lines.size() ? lines.size() - 1 : 0;
  }

  /// Whether the columns of numbers hold no words.
  bool has_its_numbers(Cells cells) const {
    for (std::size_t i = 0; i < layout_.usual_sizes.size(); ++i) {
      std::string cell(trimmed(cells[i]));
      std::erase(cell, '"');
      if (std::isnan(layout_.usual_sizes[i]) || cell.empty() || looks_numeric(cell)) continue;
      const auto is_it = [&](const std::string& marker) { return same_name(marker, cell); };
      if (std::ranges::none_of(usual_missing_markers(ColumnType::number), is_it)) return false;
    }
    return true;
  }

  std::string path_;
  CsvLayout layout_;
  std::vector<std::size_t> untrimmed_;
  bool wants_empty_rows_;
  bool skips_totals_;
  std::vector<std::string> values_like_totals_;
  bool is_small_;

  // What only the whole file can tell, once it is asked for.
  mutable std::mutex mutex_;
  mutable std::optional<std::vector<std::uint64_t>> totals_;
  mutable std::map<std::size_t, DateOrder> date_orders_;
};

}  // namespace

std::unique_ptr<RecordFormat> open_csv(const std::string& path, std::string_view head,
                                       bool is_whole, const RecordOptions& options,
                                       const ColumnRequest& request) {
  return std::make_unique<CsvFormat>(
      path, detect_csv_layout(path, head, is_whole, options, request), options, request);
}

}  // namespace troupe
