#include "model/input/cell.hpp"

#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <protozero/pbf_reader.hpp>

#include "model/names.hpp"

namespace troupe {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// "1,234" and "1.234" could have a thousands mark; "0,234" and "1,23" could not.
bool may_be_thousands(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         std::ranges::all_of(text.substr(mark + 1), is_digit);
}

std::string why_no_number(std::string_view text, Decimal decimal) {
  if (decimal == Decimal::either && may_be_thousands(text)) {
    return " could have a decimal mark or a thousands mark; set `data.decimal`";
  }
  if (!looks_numeric(text)) {
    return " is not a number. Fix the cell or remove its unit, add it to `data.missing`, list the "
           "column as a vocabulary under `features`, or set `data.skip_bad_rows`";
  }
  return fmt::format(
      " is not a plain float32 number with a decimal {}. Remove units and thousands marks, or set "
      "`data.decimal`",
      decimal == Decimal::comma ? "comma" : "point");
}

[[noreturn, gnu::noinline]] void refuse(std::size_t column, std::string_view text,
                                        Decimal decimal) {
  throw BadRow{in_quotes(text) + why_no_number(text, decimal), column};
}

[[gnu::flatten]] float to_number(const Row& row, std::size_t column, std::string_view text) {
  if (const auto number = parse_number<float>(text, row.decimal)) return *number;
  refuse(column, text, row.decimal);
}

// Lists of numbers may be stored packed or one by one.
template <class Visit>
void each_float(std::string_view list, Visit visit) {
  for (protozero::pbf_reader reader(list.data(), list.size()); reader.next(1);) {
    if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
      visit(reader.get_float());
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      for (const float value : reader.get_packed_float()) visit(value);
    } else {
      reader.skip();
    }
  }
}

template <class Visit>
void each_integer(std::string_view list, Visit visit) {
  for (protozero::pbf_reader reader(list.data(), list.size()); reader.next(1);) {
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      visit(reader.get_int64());
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      for (const std::int64_t value : reader.get_packed_int64()) visit(value);
    } else {
      reader.skip();
    }
  }
}

void split(std::string_view text, char separator, FunctionRef<void(std::string_view)> visit) {
  while (!text.empty()) {
    const std::size_t end =
        separator == 0 ? text.size() : std::min(text.find(separator), text.size());
    const std::string_view token = separator == 0 ? text : trimmed(text.substr(0, end));
    if (!token.empty()) visit(token);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace

template <class Real>
std::optional<Real> parse_number(std::string_view text, Decimal decimal) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  if (decimal == Decimal::either) {
    if (may_be_thousands(text)) return std::nullopt;
    decimal = text.find(',') == std::string_view::npos ? Decimal::point : Decimal::comma;
  }
  const fast_float::parse_options options(fast_float::chars_format::general,
                                          decimal == Decimal::comma ? ',' : '.');
  Real value = 0;
  const auto [end, error] =
      fast_float::from_chars_advanced(text.begin(), text.end(), value, options);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

template std::optional<float> parse_number(std::string_view, Decimal);
template std::optional<double> parse_number(std::string_view, Decimal);

bool looks_numeric(std::string_view text) {
  if (parse_number<double>(text, Decimal::point) || parse_number<double>(text, Decimal::comma)) {
    return true;
  }
  // Currency signs and narrow spaces are not ASCII. A dash inside is a date or a range.
  const auto decorates = [](char c) {
    return static_cast<unsigned char>(c) > 127 ||
           std::string_view(".,' $%()").find(c) != std::string_view::npos;
  };
  if (text.starts_with('-')) text.remove_prefix(1);
  const bool dotted = std::ranges::count(text, '.') > 1 &&
                      text.find(',') == std::string_view::npos &&
                      text.size() - text.rfind('.') != 4;
  return !dotted && std::ranges::any_of(text, is_digit) &&
         std::ranges::count_if(text, [](unsigned char c) { return c > 127; }) <= 5 &&
         std::ranges::all_of(text, [&](char c) { return is_digit(c) || decorates(c); });
}

void Row::each_token(std::size_t column, char separator,
                     FunctionRef<void(std::string_view)> visit) const {
  const Cell& cell = cells[column];
  switch (cell.kind) {
    case Cell::Kind::text:
      return split(cell.bytes, separator, visit);
    case Cell::Kind::bytes_list:
      for (protozero::pbf_reader reader(cell.bytes.data(), cell.bytes.size());
           reader.next(1, protozero::pbf_wire_type::length_delimited);) {
        const auto value = reader.get_view();
        split({value.data(), value.size()}, separator, visit);
      }
      return;
    case Cell::Kind::float_list:
      return each_float(cell.bytes, [&](float value) {
        if (!std::isnan(value)) visit(fmt::format("{}", value));
      });
    case Cell::Kind::int_list:
      return each_integer(cell.bytes, [&](std::int64_t value) { visit(std::to_string(value)); });
  }
}

void Row::each_number(std::size_t column, char separator, FunctionRef<void(float)> visit) const {
  const Cell& cell = cells[column];
  if (cell.kind == Cell::Kind::float_list) {
    each_float(cell.bytes, [&](float value) {
      if (std::isinf(value)) throw BadRow{"the value is infinite", column};
      visit(value);
    });
  } else if (cell.kind == Cell::Kind::int_list) {
    each_integer(cell.bytes, [&](std::int64_t value) { visit(static_cast<float>(value)); });
  } else {
    each_token(column, separator,
               [&](std::string_view text) { visit(to_number(*this, column, text)); });
  }
}

float Row::number(std::size_t column) const {
  const Cell& cell = cells[column];
  if (cell.bytes.empty()) return NAN;
  if (cell.kind == Cell::Kind::text) return to_number(*this, column, cell.bytes);
  std::optional<float> only;
  each_number(column, 0, [&](float value) {
    if (only) throw BadRow{"there are several values where one is expected", column};
    only = value;
  });
  return only.value_or(NAN);
}

std::string Row::token(std::size_t column) const {
  std::string only;
  each_token(column, 0, [&](std::string_view text) {
    if (!only.empty()) throw BadRow{"there are several values where one is expected", column};
    only = text;
  });
  return only;
}

std::int64_t Row::integer(std::size_t column, std::string_view token) const {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), value);
  // Pandas writes 3.0 for 3 in a column that has gaps.
  const std::string_view rest(end, token.end());
  const bool whole =
      rest.empty() || ((rest[0] == '.' || rest[0] == ',') && !may_be_thousands(token) &&
                       rest.find_first_not_of('0', 1) == std::string_view::npos);
  if (error != std::errc() || !whole) {
    throw BadRow{in_quotes(token) + " is not a whole number; for text use a `hashed` feature",
                 column};
  }
  return value;
}

}  // namespace troupe
