#include "model/input/window_reader.hpp"

#include <set>

namespace troupe {

std::unique_ptr<WindowReader> WindowReader::of(const TrainingData& data, const Lane& lane) {
  const bool spreads = data.shuffle_seed() && data.input().order == ReadOrder::spread;
  return spreads ? make_spread_windows(data, lane) : make_block_windows(data, lane);
}

bool holds_what_was_read(const TrainingData& data, std::span<const Lane> lanes) {
  // Lanes that share a stream have mostly read the same.
  std::set<std::pair<std::uint64_t, WindowStart>> proven;
  for (const Lane& lane : lanes) {
    const bool is_new = proven.emplace(lane.stream, lane.checked_until).second;
    if (!is_new || lane.checked_until == WindowStart()) continue;
    std::uint64_t checksum = 0;
    if (data.is_resident()) {
      AllBlocks blocks(*data.dataset().files());
      for (Block block; blocks.next(block);) checksum += checksum_of(block);
    } else {
      const auto windows = WindowReader::of(data, lane);
      for (WindowStart at; at.epoch == 0 && at < lane.checked_until; at = windows->end()) {
        windows->begin(at);
        for (Block block; windows->next(block);) checksum += checksum_of(block);
      }
    }
    if (checksum != lane.checksum) return false;
  }
  return true;
}

}  // namespace troupe
