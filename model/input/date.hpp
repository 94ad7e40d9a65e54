#pragma once

// Dates and times, as people and programs write them. A date is a count of Unix seconds.

#include <optional>
#include <string>
#include <string_view>

#include "model/input/column.hpp"

namespace troupe {

constexpr double seconds_per_day = 86400;

/// What a text means in each order of day and month. 03/04/2024 has two meanings, 25/04/2024 only
/// the first, and 2024-04-25 the same in both.
struct DateReadings {
  std::optional<double> day_first;
  std::optional<double> month_first;

  bool is_date() const { return day_first || month_first; }
  /// The order that this text proves, if it can be read in only one.
  DateOrder proven_order() const;
  /// Nothing if it is no date, or if it has two meanings and the order is unknown.
  std::optional<double> in_order(DateOrder order) const;
};

/// A time of day and an offset from UTC may follow the date. Months' names are English. A year of
/// two digits is the one nearest to `usual_year`.
DateReadings parse_date(std::string_view text, int usual_year = default_usual_year);

/// The date that a number such as 20240425 spells, between the years 1900 and 2100.
std::optional<double> date_of_digits(double number);

/// The same, or else a spreadsheet's count of days, or Unix seconds or milliseconds.
std::optional<double> date_of_number(double number);

/// "2024-04-25", with the time of day unless that is midnight.
std::string date_text(double seconds);

struct DateParts {
  int month;    ///< 1 to 12.
  int day;      ///< 1 to 31.
  int weekday;  ///< 0 is Monday.
  int hour;
  int year;
};

DateParts parts_of_date(double seconds);

}  // namespace troupe
