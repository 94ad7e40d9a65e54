#include "model/input/date.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <span>

namespace troupe {
namespace {

namespace chrono = std::chrono;

constexpr std::size_t min_date_bytes = 6;
constexpr std::size_t max_date_bytes = 48;

// For strptime. Its %Y takes a year of two digits too, so such a match is dropped, and %y follows.
constexpr std::array certain_formats{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d.%m.%Y",
                                     "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y",
                                     "%d%b%Y",   "%d-%b-%y", "%d %b %y",  "%a, %d %b %Y"};
constexpr std::array dotted_formats{"%d.%m.%y"};
constexpr std::array day_first_formats{"%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"};
constexpr std::array month_first_formats{"%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"};
constexpr std::array time_formats{"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

std::optional<double> midnight_of(int year, int month, int day) {
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  if (year < 1000 || !date.ok()) return std::nullopt;
  return static_cast<double>(chrono::sys_days(date).time_since_epoch().count()) * seconds_per_day;
}

/// The seconds that "", "Z", " UTC" or "+01:00" is ahead of UTC.
std::optional<double> parse_zone(const char* text) {
  if (*text == ' ') ++text;
  if (*text == 0 || std::string_view(text) == "UTC" || std::string_view(text) == "GMT") return 0;
  std::tm zone{};
  const char* rest = strptime(text, "%z", &zone);
  if (rest == nullptr || *rest != 0) return std::nullopt;
  return static_cast<double>(zone.tm_gmtoff);
}

/// The seconds from midnight in UTC, for the text that follows a date.
std::optional<double> parse_time(const char* text) {
  if (*text == 0) return 0;
  if (*text != 'T' && *text != 't' && *text != ' ') return std::nullopt;
  for (const char* format : time_formats) {
    std::tm time{};
    char* rest = strptime(text + 1, format, &time);
    if (rest == nullptr) continue;
    const double fraction = *rest == '.' ? std::strtod(rest, &rest) : 0;
    const auto zone = parse_zone(rest);
    if (!zone || fraction >= 1) return std::nullopt;
    return time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec + fraction - *zone;
  }
  return std::nullopt;
}

int nearest_year(int last_digits, int usual_year) {
  const int first = usual_year - 50;
  return first + (last_digits - first % 100 + 100) % 100;
}

std::optional<double> parse_as(const char* text, std::span<const char* const> formats,
                               int usual_year) {
  for (const char* format : formats) {
    std::tm date{};
    const char* rest = strptime(text, format, &date);
    if (rest == nullptr) continue;
    int year = date.tm_year + 1900;
    if (std::string_view(format).ends_with("%y")) year = nearest_year(year % 100, usual_year);
    const auto midnight = midnight_of(year, date.tm_mon + 1, date.tm_mday);
    const auto time = midnight ? parse_time(rest) : std::nullopt;
    if (time) return *midnight + *time;
  }
  return std::nullopt;
}

chrono::sys_days day_of(double seconds) {
  return chrono::sys_days(chrono::days(std::llround(std::floor(seconds / seconds_per_day))));
}

double time_of_day(double seconds) {
  return seconds - std::floor(seconds / seconds_per_day) * seconds_per_day;
}

}  // namespace

DateOrder DateReadings::proven_order() const {
  if (day_first.has_value() == month_first.has_value()) return DateOrder::unknown;
  return day_first ? DateOrder::day_first : DateOrder::month_first;
}

std::optional<double> DateReadings::in_order(DateOrder order) const {
  if (!month_first || day_first == month_first) return day_first;
  if (!day_first || order == DateOrder::month_first) return month_first;
  return order == DateOrder::day_first ? day_first : std::nullopt;
}

DateReadings parse_date(std::string_view text, int usual_year) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (text.size() < min_date_bytes || text.size() > max_date_bytes ||
      std::ranges::count_if(text, is_digit) < 3) {
    return {};
  }
  std::array<char, max_date_bytes + 1> terminated{};
  std::ranges::copy(text, terminated.begin());
  const auto read = [&](std::span<const char* const> formats) {
    return parse_as(terminated.data(), formats, usual_year);
  };
  if (const auto date = read(certain_formats)) return {date, date};
  // Only as in 25.03.22, since 1.2.10 is more likely a version.
  if (text.size() >= 8 && text[2] == '.' && text[5] == '.') {
    const auto date = read(dotted_formats);
    return {date, date};
  }
  return {read(day_first_formats), read(month_first_formats)};
}

std::optional<double> date_of_digits(double number) {
  if (number < 1900'01'01 || number > 2100'12'31 || number != std::floor(number)) {
    return std::nullopt;
  }
  const auto digits = static_cast<int>(number);
  return midnight_of(digits / 10'000, digits / 100 % 100, digits % 100);
}

std::optional<double> date_of_number(double number) {
  constexpr double spreadsheet_days_before_1970 = 25'569;
  if (number >= 10'000 && number < 80'000) {
    return std::round((number - spreadsheet_days_before_1970) * seconds_per_day);
  }
  if (number >= 1e8 && number < 1e10) return number;
  if (number >= 1e11 && number < 1e13) return number / 1000;
  return date_of_digits(number);
}

std::string date_text(double seconds) {
  const chrono::year_month_day date(day_of(seconds));
  std::string text =
      fmt::format("{}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
  const double time = time_of_day(seconds);
  if (time == 0) return text;
  const auto whole = static_cast<int>(time);
  text += fmt::format(" {:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  const auto microseconds = std::llround((time - whole) * 1e6);
  return microseconds == 0 ? text : fmt::format("{}.{:06}", text, microseconds);
}

DateParts parts_of_date(double seconds) {
  const chrono::sys_days day = day_of(seconds);
  const chrono::year_month_day date(day);
  return {.month = static_cast<int>(unsigned{date.month()}),
          .day = static_cast<int>(unsigned{date.day()}),
          .weekday = static_cast<int>(chrono::weekday(day).iso_encoding()) - 1,
          .hour = static_cast<int>(time_of_day(seconds) / 3600),
          .year = int{date.year()}};
}

}  // namespace troupe
