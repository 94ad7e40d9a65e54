#pragma once

// From what a survey found in a column to its type and its values.

#include "model/features/column_profile.hpp"

namespace troupe {

/// Whether the name is one such as `user_id`, `zip` or `product code`.
bool is_named_like_a_category(const std::string& name);
/// The least number that may be a date in a column such as `order_date` or `created_at`.
std::optional<double> least_date_number(const std::string& name);

/// Whether a few values differ only as text, as the diagnoses 250.1 and 250.10 do.
bool holds_decimal_codes(const ColumnProfile& profile);
bool holds_dates(const ColumnProfile& profile);
/// A few stray texts or units do not make a column text: they are reported when it is read.
bool holds_numbers(const ColumnProfile& profile);

/// The type for a column of categories: the one that joins the most spellings, and yet nothing
/// that its writer meant to keep apart. It needs the profile's `counts`.
ColumnType category_type(const ColumnProfile& profile);

/// `type`, or if two of the values that a job lists would be one under it, a stricter one.
ColumnType type_that_separates(const std::vector<std::string>& listed, ColumnType type);

/// Those of the usual markers that mean a missing value in this column: `NA` may be a region.
std::vector<std::string> missing_markers(ColumnType type, const ColumnProfile& profile);

/// A value in all its spellings.
struct Category {
  std::string key;       ///< Its canonical spelling.
  std::string spelling;  ///< The one to show, and to store.
  std::uint64_t count = 0;
  double signal = 0;
};

/// Without the missing ones; sorted by number if all are numbers, else by key.
std::vector<Category> categories_of(const ColumnProfile& profile, const ColumnReader& reader);

/// A line for the user if values that look alike were joined or kept apart; else empty.
std::string note_on_spellings(const Column& column, const ColumnProfile& profile,
                              const ColumnReader& reader);

}  // namespace troupe
