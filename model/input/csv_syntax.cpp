#include "model/input/csv_syntax.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "model/input/spelling.hpp"

namespace troupe {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// The rules for quotes, a character at a time. A quote opens only at the start of a cell.
class QuoteState {
 public:
  enum class Role : std::uint8_t { content, markup, cell_end, record_end };

  QuoteState(CsvSyntax syntax, bool inside)
      : syntax_(syntax), place_(inside ? Place::quoted : Place::start) {}

  Role step(char c) {
    if (place_ == Place::quoted) {
      if (c == '"') place_ = Place::closed;
      return c == '"' || (c == '\r' && syntax_.newline == '\n') ? Role::markup : Role::content;
    }
    if (c == syntax_.separator || c == syntax_.newline) {
      place_ = Place::start;
      return c == syntax_.separator ? Role::cell_end : Role::record_end;
    }
    if (c == '"' && place_ != Place::plain) {
      const bool doubled = place_ == Place::closed;
      place_ = Place::quoted;
      return doubled ? Role::content : Role::markup;
    }
    odd_ |= c == '"' || (place_ == Place::closed && !is_padding(c));
    if (place_ == Place::closed || !is_padding(c)) place_ = Place::plain;
    return Role::content;
  }

  bool is_inside() const { return place_ == Place::quoted; }
  /// Whether it has met a quote where a careful writer puts none.
  bool is_odd() const { return odd_; }

 private:
  enum class Place : std::uint8_t { start, plain, quoted, closed };

  CsvSyntax syntax_;
  Place place_;
  bool odd_ = false;
};

using Role = QuoteState::Role;

}  // namespace

std::size_t CsvSyntax::whole_records(std::string_view text) const {
  if (text.find('"') == npos) return text.rfind(newline) + 1;
  QuoteState state(*this, false);
  std::size_t whole = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (state.step(text[i]) == Role::record_end) whole = i + 1;
  }
  return whole;
}

std::size_t CsvSyntax::next_record(std::string_view text) const {
  const std::size_t line = text.find(newline) + 1;
  if (line == 0) return npos;
  const std::string_view ahead = text.substr(line, csv_lookahead);
  if (ahead.find('"') == npos) return line;
  // The line break may be inside a quoted cell. Read on both ways: the wrong one soon meets
  // nonsense.
  QuoteState outside(*this, false);
  QuoteState inside(*this, true);
  std::size_t if_inside = npos;
  for (std::size_t i = 0; i < ahead.size() && !inside.is_odd(); ++i) {
    outside.step(ahead[i]);
    if (inside.step(ahead[i]) == Role::record_end && if_inside == npos) if_inside = line + i + 1;
    if (outside.is_odd() && if_inside != npos) return if_inside;
  }
  return outside.is_inside() && !inside.is_odd() && !inside.is_inside() && if_inside != npos
             ? if_inside
             : line;
}

void split_line(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  // Finds the separators eight bytes at a time.
  constexpr std::uint64_t low_bits = 0x7f7f7f7f7f7f7f7fULL;
  const std::uint64_t pattern = 0x0101010101010101ULL * static_cast<unsigned char>(separator);
  const char* cell = line.data();
  const auto cut = [&](const char* end) {
    cells.emplace_back(cell, end);
    cell = end + 1;
  };
  std::size_t i = 0;
  for (; i + 8 <= line.size(); i += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &line[i], 8);
    word ^= pattern;
    for (std::uint64_t hits = ~(((word & low_bits) + low_bits) | word | low_bits); hits != 0;
         hits &= hits - 1) {
      cut(&line[i + std::countr_zero(hits) / 8]);
    }
  }
  for (; i < line.size(); ++i) {
    if (line[i] == separator) cut(&line[i]);
  }
  cells.emplace_back(cell, line.data() + line.size());
}

bool CsvRecords::next() {
  if (at_ >= text_.size()) return false;
  start_ = at_;
  cells_.clear();
  runs_on_ = false;
  const std::string_view line = text_.substr(at_, text_.find(syntax_.newline, at_) - at_);
  if (line.find('"') == npos) {
    split_line(line, syntax_.separator, cells_);
    at_ = std::min(at_ + line.size() + 1, text_.size());
  } else {
    split_quoted();
    runs_on_ = quotes_ == Quotes::unclosed || at_ > start_ + line.size() + 1;
  }
  return true;
}

void CsvRecords::cut_to_first_line() {
  at_ = std::min(text_.find(syntax_.newline, start_), text_.size() - 1) + 1;
}

bool CsvRecords::is_empty() const {
  return std::ranges::all_of(cells_, [](std::string_view cell) { return trimmed(cell).empty(); });
}

std::string_view CsvRecords::text() const {
  const std::string_view record = text_.substr(start_, at_ - start_);
  return record.substr(0, record.size() - (record.ends_with(syntax_.newline) ? 1 : 0));
}

void CsvRecords::split_quoted() {
  QuoteState state(syntax_, false);
  unquoted_.clear();
  cell_ends_.clear();
  while (at_ < text_.size()) {
    const char c = text_[at_++];
    const Role role = state.step(c);
    if (role == Role::record_end) break;
    if (role == Role::content) unquoted_.push_back(c);
    if (role == Role::cell_end) cell_ends_.push_back(unquoted_.size());
  }
  cell_ends_.push_back(unquoted_.size());
  std::size_t begin = 0;
  for (const std::size_t end : cell_ends_) {
    cells_.emplace_back(unquoted_.data() + begin, end - begin);
    begin = end;
  }
  if (cells_.back().ends_with('\r')) cells_.back().remove_suffix(1);
  quotes_ = state.is_odd() ? Quotes::odd : Quotes::sound;
  if (state.is_inside()) quotes_ = Quotes::unclosed;
}

}  // namespace troupe
