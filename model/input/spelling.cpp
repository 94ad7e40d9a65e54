#include "model/input/spelling.hpp"

#include <fast_float/fast_float.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "model/names.hpp"

namespace troupe {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 128; });
}

std::string with_single_spaces(std::string text) {
  std::size_t size = 0;
  for (const char c : text) {
    // Control characters count as spaces: tabs, line breaks and the NULs that pad fixed widths.
    const bool is_space = static_cast<unsigned char>(c) <= ' ';
    if (!is_space) {
      text[size++] = c;
    } else if (size > 0 && text[size - 1] != ' ') {
      text[size++] = ' ';
    }
  }
  text.resize(size > 0 && text[size - 1] == ' ' ? size - 1 : size);
  return text;
}

std::string unicode_mapped(std::string_view text, int options) {
  const int compatible = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE;
  utf8proc_uint8_t* bytes = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(compatible | options));
  const std::unique_ptr<void, decltype(&std::free)> owner(bytes, &std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

}  // namespace

bool is_utf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return std::ranges::all_of(text, [](unsigned char c) { return c < 128; }) ||
         utf8proc_decompose(bytes, std::ssize(text), nullptr, 0, UTF8PROC_STABLE) >= 0;
}

bool may_be_thousands(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         std::ranges::all_of(text.substr(mark + 1), is_digit);
}

template <class Real>
[[gnu::flatten]] std::optional<Real> parse_number(std::string_view text, Decimal decimal) {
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

std::optional<std::string_view> integer_digits(std::string_view text, Decimal decimal) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  std::size_t end = sign;
  while (end < text.size() && is_digit(text[end])) ++end;
  if (end == sign) return std::nullopt;
  if (end == text.size()) return text;
  const bool is_mark = text[end] == '.' || text[end] == ',';
  const bool is_own_mark = decimal == (text[end] == '.' ? Decimal::point : Decimal::comma);
  const bool only_zeros =
      end + 1 < text.size() && text.find_first_not_of('0', end + 1) == std::string_view::npos;
  if (!is_mark || !only_zeros || (!is_own_mark && may_be_thousands(text))) return std::nullopt;
  return text.substr(0, end);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool is_padded = (text.size() > 1 && text[0] == '0') || text.starts_with("-0");
  if (error != std::errc() || end != text.end() || is_padded) return std::nullopt;
  return value;
}

std::optional<bool> parse_boolean(std::string_view text) {
  for (const std::string_view word : {"true", "yes", "t", "y", "1"}) {
    if (same_name(text, word)) return true;
  }
  for (const std::string_view word : {"false", "no", "f", "n", "0"}) {
    if (same_name(text, word)) return false;
  }
  return std::nullopt;
}

std::string normalized(std::string_view text) {
  return with_single_spaces(is_ascii(text) ? std::string(text) : unicode_mapped(text, 0));
}

std::string folded(std::string_view text) {
  return with_single_spaces(is_ascii(text) ? lower_case(text)
                                           : unicode_mapped(text, UTF8PROC_CASEFOLD));
}

}  // namespace troupe
