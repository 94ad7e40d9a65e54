#include "model/warm_start/axis_map.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace troupe {

AxisMap AxisMap::identity(std::uint64_t size) {
  AxisMap map{.old_size = size, .new_size = size};
  map.add({.old_first = 0, .new_first = 0, .count = size});
  return map;
}

AxisMap AxisMap::of_values(std::span<const std::string> old_values,
                           std::span<const std::string> new_values) {
  AxisMap map{.old_size = old_values.size(), .new_size = new_values.size()};
  // A large vocabulary mostly grows at its end, and that common start needs no index.
  const std::size_t common = std::ranges::mismatch(old_values, new_values).in1 - old_values.begin();
  map.add({.old_first = 0, .new_first = 0, .count = common});
  std::unordered_map<std::string_view, std::uint64_t> positions;
  for (std::size_t i = common; i < new_values.size(); ++i) positions.emplace(new_values[i], i);
  for (std::size_t i = common; i < old_values.size(); ++i) {
    const auto found = positions.find(old_values[i]);
    if (found != positions.end()) map.add({.old_first = i, .new_first = found->second, .count = 1});
  }
  return map;
}

void AxisMap::add(const Run& run) {
  if (run.count == 0) return;
  const bool continues = !runs.empty() &&
                         runs.back().old_first + runs.back().count == run.old_first &&
                         runs.back().new_first + runs.back().count == run.new_first;
  if (continues) {
    runs.back().count += run.count;
  } else {
    runs.push_back(run);
  }
}

void AxisMap::add(const AxisMap& part, std::uint64_t old_first, std::uint64_t new_first) {
  for (const Run& run : part.runs) {
    add({.old_first = old_first + run.old_first,
         .new_first = new_first + run.new_first,
         .count = run.count});
  }
}

void AxisMap::append(const AxisMap& next) {
  add(next, old_size, new_size);
  old_size += next.old_size;
  new_size += next.new_size;
}

bool AxisMap::is_identity() const { return *this == identity(new_size); }

const AxisMap::Run* AxisMap::find_run(std::uint64_t old_position) const {
  const auto after = std::ranges::upper_bound(runs, old_position, {}, &Run::old_first);
  if (after == runs.begin()) return nullptr;
  const Run& run = *std::prev(after);
  return old_position - run.old_first < run.count ? &run : nullptr;
}

std::optional<std::uint64_t> AxisMap::find(std::uint64_t old_position) const {
  const Run* run = find_run(old_position);
  if (run == nullptr) return std::nullopt;
  return run->new_first + (old_position - run->old_first);
}

}  // namespace troupe
