#include "model/input/lane.hpp"

#include <set>
#include <utility>

namespace troupe {

std::vector<Lane> make_lanes(std::size_t count, bool is_resident) {
  std::vector<Lane> lanes;
  for (std::size_t i = 0; i < count; ++i) {
    lanes.push_back(is_resident ? Lane{0, 1, count, i} : Lane{i, count});
  }
  return lanes;
}

void split_lanes(std::vector<Lane>& lanes, std::size_t count) {
  // The first entry is the earliest of the lanes that take the most batches.
  std::set<std::pair<std::uint64_t, std::size_t>> by_stride;
  for (std::size_t i = 0; i < lanes.size(); ++i) by_stride.emplace(lanes[i].stride, i);
  while (lanes.size() < count) {
    const std::size_t index = by_stride.begin()->second;
    by_stride.erase(by_stride.begin());
    Lane& widest = lanes[index];
    Lane half = widest;
    half.next_batch += widest.stride;
    half.examples = half.skipped_rows = 0;
    half.stride = widest.stride *= 2;
    by_stride.emplace(half.stride, index);
    by_stride.emplace(half.stride, lanes.size());
    lanes.push_back(half);
  }
}

}  // namespace troupe
