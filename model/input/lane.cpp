#include "model/input/lane.hpp"

#include <algorithm>

namespace troupe {

std::vector<Lane> make_lanes(std::size_t count, bool is_resident) {
  std::vector<Lane> lanes;
  for (std::size_t i = 0; i < count; ++i) {
    lanes.push_back(is_resident ? Lane{0, 1, count, i} : Lane{i, count});
  }
  return lanes;
}

void split_lanes(std::vector<Lane>& lanes, std::size_t count) {
  while (lanes.size() < count) {
    Lane& widest = *std::ranges::min_element(lanes, {}, &Lane::stride);
    Lane half = widest;
    half.next_batch += widest.stride;
    half.examples = half.skipped_rows = 0;
    half.stride = widest.stride *= 2;
    lanes.push_back(half);
  }
}

}  // namespace troupe
