#include "model/features/category_features.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/features/vocabulary.hpp"
#include "model/input/vocabulary_file.hpp"
#include "model/names.hpp"

namespace troupe {

std::size_t add_new_values(Feature& feature, const ColumnProfile& profile,
                           const ColumnReader& reader, bool prunes) {
  if (!profile.counts.value().is_exact()) {
    throw InputError("the column {} has over {} values; make it a `hashed` feature",
                     in_quotes(feature.columns.front()), max_listed_values);
  }
  const std::vector<Category> categories = categories_of(profile, reader);
  const bool has_repeats =
      std::ranges::any_of(categories, [](const Category& value) { return value.count > 1; });
  const bool has_long_tail = categories.size() > max_inferred_indicator_ids && has_repeats;
  const std::uint64_t min_count = prunes && has_long_tail ? 2 : 1;
  const Vocabulary known(feature.values, reader);
  const std::size_t before = feature.values.size();
  for (const Category& value : categories) {
    if (value.count < min_count || known.find(value.key)) continue;
    feature.values.push_back(value.spelling);
  }
  return feature.values.size() - before;
}

void refuse_weighted_values(const std::string& column, const ColumnProfile& profile) {
  const auto is_weighted = [](const ValueCounts::Entry& entry) {
    const std::size_t colon = entry.value.rfind(':');
    const std::string_view weight = std::string_view(entry.value).substr(colon + 1);
    return colon != std::string::npos && weight.find('.') != std::string_view::npos &&
           parse_number<double>(weight, Decimal::point);
  };
  const auto entries = profile.counts.value().entries();
  if (2 * std::ranges::count_if(entries, is_weighted) <= std::ssize(entries)) return;
  throw InputError(
      "the column {} has pairs of a key and a weight, such as {}, and Troupe has no weighted "
      "categories. Remove the weights, or if each pair is a value, make it `exact` in `data.types`",
      in_quotes(column), in_quotes(std::ranges::find_if(entries, is_weighted)->value));
}

void choose_use(Feature& feature, bool is_linear) {
  if (feature.is_numeric()) {
    if (is_linear) feature.deep = false;
    feature.wide |= !feature.deep;
    return;
  }
  if (feature.wide || feature.indicator || feature.embedding > 0) return;
  const std::uint64_t ids = feature.id_count();
  feature.wide = is_linear;
  feature.indicator = !is_linear && ids > 0 && ids <= max_inferred_indicator_ids;
  if (feature.wide || feature.indicator) return;
  feature.embedding = ids > 0 && ids <= 1000 ? 8 : 16;
  feature.init_stddev = feature.init_stddev.value_or(0.01F);
}

}  // namespace troupe
