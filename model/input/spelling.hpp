#pragma once

// The ways in which one number, truth value or word may be written.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

constexpr bool is_padding(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

/// How a file writes fractions.
enum class Decimal : std::uint8_t {
  point,
  comma,
  either,  ///< Its first rows do not tell, so "1,234" and "1.234" are refused as ambiguous.
};

/// A finite number and nothing else.
template <class Real>
std::optional<Real> parse_number(std::string_view text, Decimal decimal);

/// Whether a person would read it as a number, as with "1,200.50", "$5" or "12%".
bool looks_numeric(std::string_view text);

/// "1,234" and "1.234" could have a thousands mark; "0,234" and "1,23" could not.
bool may_be_thousands(std::string_view text);

/// "17" for "17" or "17.0", as pandas writes a column that has gaps; nothing for any other text.
/// Leading zeros and a minus sign stay.
std::optional<std::string_view> integer_digits(std::string_view text, Decimal decimal);

/// The number, if the text is its usual spelling: "17" or "-17", but not "017" or "17.0".
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Reads true, yes, t, y and 1 and their opposites, in any letter case.
std::optional<bool> parse_boolean(std::string_view text);

/// In Unicode's form NFKC, with one plain space between words and none around them. Bytes that are
/// not UTF-8 stay as they are.
std::string normalized(std::string_view text);
/// The same, without letter case.
std::string folded(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace troupe
