#include "model/features/number_features.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace troupe {
namespace {

/// A normal distribution has 3, and an exponential one 9.
constexpr double max_plain_kurtosis = 12;
/// In standard deviations: a sample may lack a rare outlier, which the range still shows.
constexpr double max_plain_outlier = 20;
/// In standard deviations past the training data's range. A network knows nothing beyond that.
constexpr double clip_margin = 2;

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1))];
}

double kurtosis(const std::vector<double>& sample) {
  Moments moments;
  for (const double value : sample) moments.add(value);
  double sum = 0;
  for (const double value : sample) sum += std::pow((value - moments.mean) / moments.stddev(), 4);
  return sum / moments.count;
}

std::optional<Taming> choose_taming(const std::vector<double>& sorted, const Moments& moments) {
  const double reach = std::max(moments.most - moments.mean, moments.mean - moments.least);
  const bool is_heavy =
      kurtosis(sorted) > max_plain_kurtosis || reach > max_plain_outlier * moments.stddev();
  if (!is_heavy) return std::nullopt;
  // Counts and prices spread from zero. Numbers far from it spread from their middle.
  const double median = quantile(sorted, 0.5);
  const bool is_offset = std::abs(median) > 4 * (quantile(sorted, 0.75) - quantile(sorted, 0.25));
  const double center = is_offset ? median : 0;
  std::vector<double> distances;
  for (const double value : sorted) {
    if (value != center) distances.push_back(std::abs(value - center));
  }
  std::ranges::sort(distances);
  if (distances.empty() || distances.front() == distances.back()) return std::nullopt;
  return Taming{center, quantile(distances, 0.25)};
}

Feature part_of_date(const std::string& column, ValuePart part) {
  return {.name = column + "_" + value_part_names()[static_cast<std::size_t>(part)],
          .columns = {column},
          .part = part};
}

Feature bucket_for_each(const std::string& column, ValuePart part, int first, int last) {
  Feature feature = part_of_date(column, part);
  feature.kind = FeatureKind::bucketized;
  for (int edge = first + 1; edge <= last; ++edge) feature.boundaries.push_back(edge);
  return feature;
}

}  // namespace

Feature scaled_number(const std::string& column, const NumberSummary& numbers) {
  Feature feature{.name = column, .columns = {column}};
  const std::vector<double> sorted = numbers.sorted_sample();
  Moments moments = numbers.moments();
  if (sorted.empty()) return feature;
  feature.taming = choose_taming(sorted, moments);
  if (feature.taming) {
    Moments tamed;
    for (const double value : sorted) tamed.add(feature.taming->apply(value));
    moments = tamed;
  }
  feature.mean = {moments.mean};
  feature.stddev = {moments.stddev()};
  feature.limits = {0, 0};
  widen_limits(feature, numbers.moments());
  return feature;
}

void widen_limits(Feature& feature, const Moments& numbers) {
  if (feature.limits.empty() || numbers.count == 0) return;
  const auto scaled = [&](double value) {
    const double tamed = feature.taming ? feature.taming->apply(value) : value;
    return (tamed - feature.mean[0]) / feature.stddev[0];
  };
  feature.limits = {std::min(feature.limits[0], scaled(numbers.least) - clip_margin),
                    std::max(feature.limits[1], scaled(numbers.most) + clip_margin)};
}

std::optional<Feature> ramps_of(const std::string& column, const NumberSummary& numbers,
                                std::size_t max_ramps) {
  const std::vector<double> sorted = numbers.sorted_sample();
  if (sorted.empty() || max_ramps < 2) return std::nullopt;
  // Knots follow the rows. Those that a common value, such as zero, would swallow follow the
  // distinct values instead.
  std::vector<double> distinct = sorted;
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  std::set<double> knots;
  const auto add_quantiles = [&](const std::vector<double>& values, std::size_t steps) {
    for (std::size_t i = 0; i <= steps; ++i) {
      knots.insert(quantile(values, static_cast<double>(i) / static_cast<double>(steps)));
    }
  };
  add_quantiles(sorted, max_ramps);
  if (knots.size() < max_ramps) add_quantiles(distinct, max_ramps + 2 - knots.size());
  if (knots.size() < 3) return std::nullopt;
  return Feature{
      .name = column + "_ramps", .columns = {column}, .knots = {knots.begin(), knots.end()}};
}

std::vector<Feature> date_parts(const std::string& column, const NumberSummary& dates) {
  const double days = (dates.moments().most - dates.moments().least) / seconds_per_day;
  std::set<int> days_of_month;
  std::set<int> weekdays;
  std::set<int> hours;
  for (const double seconds : dates.sorted_sample()) {
    const DateParts parts = parts_of_date(seconds);
    days_of_month.insert(parts.day);
    weekdays.insert(parts.weekday);
    hours.insert(parts.hour);
  }
  std::vector<Feature> features;
  // Within one year the date itself tells the month, and the next month would be one never seen.
  if (days >= 350) features.push_back(bucket_for_each(column, ValuePart::month, 1, 12));
  if (days >= 60 && days_of_month.size() > 1) {
    Feature& day = features.emplace_back(part_of_date(column, ValuePart::day));
    day.mean = {16};
    day.stddev = {9};
  }
  if (days >= 7 && weekdays.size() > 1) {
    features.push_back(bucket_for_each(column, ValuePart::weekday, 0, 6));
  }
  if (hours.size() > 2) features.push_back(bucket_for_each(column, ValuePart::hour, 0, 23));
  return features;
}

bool acts_as_category(const std::vector<Category>& values, const Moments& signal) {
  // The variance within a value's rows is what chance alone gives.
  double rows = 0;
  double between = 0;
  for (const Category& value : values) {
    const auto count = static_cast<double>(value.count);
    rows += count;
    between += count * std::pow(value.signal / count - signal.mean, 2);
  }
  const auto distinct = static_cast<double>(values.size());
  if (distinct < 3 || rows < 5 * distinct) return false;
  const double within = (signal.squares - between) / (signal.count - distinct);

  double jumps = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const auto left = static_cast<double>(values[i - 1].count);
    const auto right = static_cast<double>(values[i].count);
    const double step = values[i].signal / right - values[i - 1].signal / left;
    jumps += step * step / (1 / left + 1 / right);
  }
  // A steady trend makes jumps too, but far smaller ones than the spread of all the values.
  const bool is_rough = jumps > 0.3 * between;
  const double chance = 1 + std::max(0.2, 4 * std::sqrt(3 / distinct));
  return is_rough && jumps / (distinct - 1) > chance * within;
}

}  // namespace troupe
