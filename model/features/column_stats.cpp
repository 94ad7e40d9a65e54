#include "model/features/column_stats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "model/input/cell.hpp"
#include "model/names.hpp"

namespace troupe {

void Moments::add(double value) {
  const double deviation = value - mean;
  mean += deviation / ++count;
  squares += deviation * (value - mean);
  least = std::min(least, value);
  most = std::max(most, value);
}

void Moments::merge(const Moments& other) {
  if (other.count == 0) return;
  const double gap = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + gap * gap * count * share;
  mean += gap * share;
  count += other.count;
  least = std::min(least, other.least);
  most = std::max(most, other.most);
}

float Moments::stddev() const {
  const auto deviation = static_cast<float>(std::sqrt(squares / count));
  return most > least && std::isnormal(deviation) ? deviation : 1.0F;
}

bool ValueCounts::keeps(std::uint64_t hash) const { return std::countl_zero(hash) >= level_; }

void ValueCounts::add(std::string_view value, std::uint64_t count) {
  total_ += count;
  const std::uint64_t hash = fingerprint(value);
  if (!keeps(hash)) return;
  Entry& entry = entries_[hash];
  if (entry.count == 0 && is_exact()) entry.value = value;
  entry.count += count;
  shrink();
}

void ValueCounts::merge(const ValueCounts& other) {
  total_ += other.total_;
  level_ = std::max(level_, other.level_);
  for (const auto& [hash, theirs] : other.entries_) {
    const auto [ours, is_new] = entries_.emplace(hash, theirs);
    if (!is_new) ours->second.count += theirs.count;
  }
  if (!is_exact()) std::erase_if(entries_, [&](const auto& entry) { return !keeps(entry.first); });
  shrink();
}

void ValueCounts::shrink() {
  while (entries_.size() > limit_) {
    ++level_;
    std::erase_if(entries_, [&](const auto& entry) { return !keeps(entry.first); });
  }
}

double ValueCounts::distinct() const {
  return std::ldexp(static_cast<double>(entries_.size()), level_);
}

std::vector<std::string> ValueCounts::values(std::uint64_t least_count) const {
  std::vector<std::string> found;
  for (const auto& [hash, entry] : entries_) {
    if (entry.count >= least_count) found.push_back(entry.value);
  }
  std::ranges::sort(found);
  const auto number = [](const std::string& text) {
    return parse_number<double>(text, Decimal::point);
  };
  if (std::ranges::all_of(found, [&](auto& text) { return number(text).has_value(); })) {
    std::ranges::stable_sort(found, {}, number);
  }
  return found;
}

}  // namespace troupe
