#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "model/input/byte_reader.hpp"
#include "model/input/csv_layout.hpp"
#include "model/job/job.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

class CsvFormat final : public RecordFormat {
 public:
  CsvFormat(std::string path, CsvLayout layout, std::vector<std::string> missing)
      : path_(std::move(path)), layout_(std::move(layout)), missing_(std::move(missing)) {
    for (const std::string& word : missing_) {
      const auto first = static_cast<unsigned char>(word[0]);
      missing_starts_.set(std::tolower(first)).set(std::toupper(first));
    }
  }

  std::vector<std::string> columns() const override { return layout_.columns; }
  std::size_t first_record() const override { return layout_.first_record; }
  std::size_t whole_records(std::string_view bytes) const override {
    return layout_.syntax.whole_records(bytes);
  }
  std::size_t next_record(std::string_view bytes) const override {
    return layout_.syntax.next_record(bytes);
  }

  void parse(std::string& block, FunctionRef<void(const Row&)> visit,
             OnBadRow on_bad) const override {
    std::vector<Cell> cells(layout_.positions.size());
    const Row row{cells, layout_.decimal};
    for (CsvRecords records(block, layout_.syntax); records.next();) {
      const auto& found = records.cells();
      try {
        if (records.is_unclosed()) {
          throw BadRow{
              "a quote opens here and never closes. If the file is sound, it has a quoted cell of "
              "over 64 kB; gzip it, so that it is read in order"};
        }
        if (found.size() != layout_.columns.size() && !check_ragged(found)) continue;
        for (std::size_t i = 0; i < cells.size(); ++i) {
          const std::string_view text = found[layout_.positions[i]];
          cells[i].bytes = is_missing(text) ? std::string_view() : text;
        }
        visit(row);
      } catch (const BadRow& bad) {
        on_bad(bad, records.start());
      }
    }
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
  bool is_missing(std::string_view text) const {
    return !text.empty() && missing_starts_[static_cast<unsigned char>(text.front())] &&
           std::ranges::any_of(missing_, [&](const auto& word) { return same_name(word, text); });
  }

  /// For a record with an unexpected number of cells: returns whether it is a row, not a comment.
  bool check_ragged(std::span<const std::string_view> found) const {
    const std::size_t expected = layout_.columns.size();
    if (found.size() > expected &&
        std::ranges::all_of(found.subspan(expected), &std::string_view::empty)) {
      return true;
    }
    if (found.front().starts_with("# ")) return false;
    throw BadRow{
        fmt::format("the row has {} cells, not {}. Fix it (a cell with a {} needs quotes), or set "
                    "`data.skip_bad_rows`",
                    found.size(), expected, in_quotes({&layout_.syntax.separator, 1}))};
  }

  std::string path_;
  CsvLayout layout_;
  std::vector<std::string> missing_;
  std::bitset<256> missing_starts_;
};

}  // namespace

std::unique_ptr<RecordFormat> open_csv(const std::string& path, std::string_view head,
                                       bool is_whole, const RecordOptions& options,
                                       const ColumnRequest& request) {
  return std::make_unique<CsvFormat>(
      path, detect_csv_layout(path, head, is_whole, options, request), options.missing);
}

}  // namespace troupe
