#include "model/input/column_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/input/record_format.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

// The kinds of character, as bits.
constexpr unsigned digit = 1;
constexpr unsigned word_character = 2;  // A small letter, or a sign that no spelling changes.
constexpr unsigned capital = 4;
constexpr unsigned other_character = 8;

/// Doubles hold every whole number up to here.
constexpr double max_exact_integer = 9007199254740992.0;

constexpr std::array<std::uint8_t, 256> classify_characters() {
  std::array<std::uint8_t, 256> kinds{};
  for (int c = 0; c < 256; ++c) {
    const bool is_visible = c > ' ' && c < 127;
    kinds[c] = is_visible && c != '.' && c != ',' ? word_character : other_character;
    if (c >= '0' && c <= '9') kinds[c] = digit;
    if (c >= 'A' && c <= 'Z') kinds[c] = capital;
  }
  return kinds;
}

/// The characters whose presence means that a value may have another canonical spelling.
unsigned unusual_kinds(ColumnType type) {
  switch (type) {
    case ColumnType::trimmed:
    case ColumnType::exact:
      return 0;
    case ColumnType::text:
    case ColumnType::code:
      return capital | other_character;
    case ColumnType::number:
    case ColumnType::integer:
      return ~digit;
    case ColumnType::boolean:
    case ColumnType::date:
      break;
  }
  return ~0U;
}

/// Only the words themselves: `F` or `no` among numbers is more likely a slip.
std::optional<bool> parse_true_or_false(std::string_view text) {
  return text.size() >= 4 ? parse_boolean(text) : std::nullopt;
}

std::string why_no_number(std::string_view text, Decimal decimal) {
  if (decimal == Decimal::either && may_be_thousands(text)) {
    return " could have a decimal mark or a thousands mark; set `data.decimal`";
  }
  if (!looks_numeric(text)) {
    return " is not a number. Fix the cell or remove its unit, add it to `data.missing`, make the "
           "column `text` in `data.types`, or set `data.skip_bad_rows`";
  }
  return fmt::format(
      " is not a plain number with a decimal {}. Remove units and thousands marks, or set "
      "`data.decimal`",
      decimal == Decimal::comma ? "comma" : "point");
}

std::string why_no_date(std::string_view text) {
  if (parse_date(text).is_date()) {
    return " could have the day or the month first, and no other date of its column tells; set "
           "`data.date_order`";
  }
  return " is not a date. Write it as 2024-12-31, add it to `data.missing`, or make the column "
         "`text` in `data.types`";
}

std::string canonical_number(std::string_view text, Decimal decimal) {
  // Digits alone stay as they are, since a double would round a long id.
  const bool has_exponent = text.find('-', 1) != std::string_view::npos;
  const bool may_vary = has_exponent || text.find_first_of(".,+") != std::string_view::npos;
  const auto number = may_vary ? parse_number<double>(text, decimal) : std::nullopt;
  return number ? fmt::format("{}", *number) : std::string(text);
}

std::optional<std::string> canonical_integer(std::string_view text, Decimal decimal) {
  if (const auto digits = integer_digits(text, decimal)) {
    const std::size_t first = digits->find_first_not_of("-0");
    if (first == std::string_view::npos) return "0";
    return (digits->starts_with('-') ? "-" : "") + std::string(digits->substr(first));
  }
  if (const auto truth = parse_true_or_false(text)) return *truth ? "1" : "0";
  const auto number = parse_number<double>(text, decimal);
  if (!number || *number != std::floor(*number) || std::abs(*number) > max_exact_integer) {
    return std::nullopt;
  }
  return std::to_string(static_cast<std::int64_t>(*number));
}

/// For text that is normalized already. Numbers and truth values may stand among words.
std::string canonical_word(std::string text, Decimal decimal) {
  if (const auto digits = integer_digits(text, decimal)) return std::string(*digits);
  if (const auto truth = parse_true_or_false(text)) return *truth ? "true" : "false";
  if (decimal == Decimal::comma && parse_number<double>(text, decimal)) {
    std::ranges::replace(text, ',', '.');
  }
  return text;
}

}  // namespace

const std::array<std::uint8_t, 256> ColumnReader::character_kinds = classify_characters();

ColumnReader::ColumnReader(const Column& column, std::size_t index, const RecordOptions& options,
                           bool float32)
    : index_(index),
      type_(column.type),
      is_verbatim_(column.is_verbatim()),
      float32_(float32),
      parses_first_(!float32 && type_ != ColumnType::date),
      unusual_kinds_(unusual_kinds(type_)),
      given_order_(options.date_order),
      trained_order_(column.date_order),
      usual_year_(column.usual_year),
      markers_(options.missing.value_or(column.missing)),
      never_missing_(column.never_missing) {
  for (const std::string& marker : markers_) {
    const auto first = static_cast<unsigned char>(marker[0]);
    marker_starts_.set(std::tolower(first)).set(std::toupper(first));
    if (options.missing && looks_numeric(marker)) parses_first_ = false;
  }
}

bool ColumnReader::is_listed_marker(std::string_view text) const {
  const auto is_it = [&](const std::string& word) { return same_name(word, text); };
  return std::ranges::any_of(markers_, is_it) && std::ranges::none_of(never_missing_, is_it);
}

std::optional<double> ColumnReader::resolve(const DateReadings& date, const Row& row) const {
  if (const auto certain = date.in_order(given_order_)) return certain;
  const DateOrder shown =
      row.format != nullptr ? row.format->date_order(index_) : DateOrder::unknown;
  return date.in_order(shown != DateOrder::unknown ? shown : trained_order_);
}

std::optional<double> ColumnReader::try_number(std::string_view text, const Row& row) const {
  if (float32_) {
    if (const auto number = parse_number<float>(text, row.decimal)) return *number;
  } else if (const auto number = parse_number<double>(text, row.decimal)) {
    return type_ == ColumnType::date ? date_of_number(*number) : number;
  }
  if (is_verbatim_) return std::nullopt;
  if (type_ == ColumnType::date) {
    const DateReadings date = parse_date(text, usual_year_);
    if (date.is_date()) return resolve(date, row);
  }
  const auto truth = type_ == ColumnType::boolean ? parse_boolean(text) : parse_true_or_false(text);
  if (truth && type_ != ColumnType::date) return *truth ? 1 : 0;
  const std::string plain = normalized(text);
  return plain != text ? try_number(plain, row) : std::nullopt;
}

double ColumnReader::convert(std::string_view text, const Row& row) const {
  if (is_marker(text)) return NAN;
  if (const auto number = try_number(trimmed(text), row)) return *number;
  const std::string plain = normalized(text);
  if (plain.empty() || is_marker(plain)) return NAN;
  const bool is_date = type_ == ColumnType::date;
  throw BadRow{in_quotes(text) + (is_date ? why_no_date(text) : why_no_number(text, row.decimal)),
               index_};
}

double ColumnReader::number(const Row& row) const {
  const Cell& cell = row.cells[index_];
  if (cell.bytes.empty()) return NAN;
  if (cell.kind == Cell::Kind::text) {
    const auto plain = parses_first_ ? parse_number<double>(cell.bytes, row.decimal) : std::nullopt;
    return plain ? *plain : convert(cell.bytes, row);
  }
  std::optional<double> only;
  each_number(row, 0, [&](double value) {
    if (only) throw BadRow{"there are several values where one is expected", index_};
    only = value;
  });
  return only.value_or(NAN);
}

void ColumnReader::each_number(const Row& row, char separator,
                               FunctionRef<void(double)> visit) const {
  const Cell& cell = row.cells[index_];
  if (!cell.holds_numbers()) {
    if (is_marker(cell.bytes)) return;
    return cell.each_text(separator, [&](std::string_view text) { visit(convert(text, row)); });
  }
  cell.each_number([&](double value) {
    if (std::isinf(value)) throw BadRow{"the value is infinite", index_};
    if (type_ != ColumnType::date || std::isnan(value)) return visit(rounded(value));
    const auto date = date_of_number(value);
    if (!date) throw BadRow{fmt::format("{} is not a date", value), index_};
    visit(*date);
  });
}

void ColumnReader::each_text(const Row& row, char separator,
                             FunctionRef<void(std::string_view)> visit) const {
  const Cell& cell = row.cells[index_];
  if (cell.kind == Cell::Kind::text && is_marker(cell.bytes)) return;
  cell.each_text(separator, [&](std::string_view text) {
    // To TensorFlow, whatever a record or a list holds is a value.
    if (is_verbatim_ || !is_marker(text)) visit(text);
  });
}

void ColumnReader::each_spelt_token(const Row& row, char separator,
                                    FunctionRef<void(std::string_view)> visit) const {
  each_text(row, separator, [&](std::string_view text) {
    if (is_plain(text)) return visit(text);
    const std::string token = canonical(text, row);
    if (!token.empty() && !is_marker(token)) visit(token);
  });
}

std::string ColumnReader::canonical(std::string_view text, const Row& row) const {
  if (is_verbatim_) return std::string(text);
  if (type_ == ColumnType::number) return canonical_number(text, row.decimal);
  if (type_ == ColumnType::code) return canonical_word(normalized(text), row.decimal);

  // A value that does not fit its column's type is still a category, so it counts as text.
  std::string word = canonical_word(folded(text), row.decimal);
  if (type_ == ColumnType::integer) return canonical_integer(word, Decimal::point).value_or(word);
  if (type_ == ColumnType::boolean) {
    if (const auto truth = parse_boolean(word)) return *truth ? "true" : "false";
  }
  if (type_ == ColumnType::date) {
    if (const auto date = try_number(text, row)) return date_text(*date);
    if (parse_date(text).is_date()) throw BadRow{in_quotes(text) + why_no_date(text), index_};
  }
  return word;
}

}  // namespace troupe
