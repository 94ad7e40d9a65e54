#include "model/features/column_stats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/random.hpp"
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

double Moments::stddev() const {
  const double deviation = std::sqrt(squares / count);
  return most > least && std::isnormal(static_cast<float>(deviation)) ? deviation : 1;
}

void NumberSummary::merge(const NumberSummary& block) {
  constexpr std::size_t max_sample = 4096;
  auto position = static_cast<std::uint64_t>(moments_.count);
  moments_.merge(block.moments_);
  for (const double value : block.sample_) {
    const int rank = std::countl_zero(random_bits(0, position++));
    if (rank < level_) continue;
    sample_.push_back(value);
    ranks_.push_back(static_cast<std::uint8_t>(rank));
    if (sample_.size() <= max_sample) continue;
    ++level_;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < sample_.size(); ++i) {
      if (ranks_[i] < level_) continue;
      sample_[kept] = sample_[i];
      ranks_[kept++] = ranks_[i];
    }
    sample_.resize(kept);
    ranks_.resize(kept);
  }
}

std::vector<double> NumberSummary::sorted_sample() const {
  std::vector<double> sorted = sample_;
  std::ranges::sort(sorted);
  return sorted;
}

bool ValueCounts::keeps(std::uint64_t hash) const { return std::countl_zero(hash) >= level_; }

void ValueCounts::add(std::string_view value, double signal) {
  ++total_;
  const std::uint64_t hash = fingerprint(value);
  if (!keeps(hash)) return;
  Entry& entry = entries_[hash];
  if (entry.count == 0) entry.value = value;
  ++entry.count;
  entry.signal += signal;
  shrink();
}

void ValueCounts::merge(const ValueCounts& other) {
  total_ += other.total_;
  if (other.level_ > level_) raise_level(other.level_);
  for (const auto& [hash, theirs] : other.entries_) {
    if (!keeps(hash)) continue;
    const auto [ours, is_new] = entries_.try_emplace(hash, theirs);
    if (is_new) continue;
    ours->second.count += theirs.count;
    ours->second.signal += theirs.signal;
  }
  shrink();
}

void ValueCounts::raise_level(int level) {
  level_ = level;
  std::erase_if(entries_, [&](const auto& entry) { return !keeps(entry.first); });
}

void ValueCounts::shrink() {
  while (entries_.size() > limit_) raise_level(level_ + 1);
}

double ValueCounts::distinct() const {
  return std::ldexp(static_cast<double>(entries_.size()), level_);
}

std::vector<ValueCounts::Entry> ValueCounts::entries() const {
  std::vector<Entry> sorted;
  sorted.reserve(entries_.size());
  for (const auto& entry : entries_) sorted.push_back(entry.second);
  std::ranges::sort(sorted, {}, &Entry::value);
  return sorted;
}

}  // namespace troupe
