#include "actors/ps/ledger.hpp"

#include <algorithm>

namespace troupe {

Ledger::Ledger(std::size_t units, const std::vector<Lane>& lanes, bool sync)
    : sync_(sync), units_(units, Unit{0, std::vector<std::uint64_t>(sync ? 0 : lanes.size())}) {
  for (const Lane& lane : lanes) history_.emplace_back().fill(lane);
}

void Ledger::note_position(std::size_t lane, std::uint64_t count, const Lane& after) {
  history_[lane][(count + 1) % std::tuple_size_v<History>] = after;
}

void Ledger::note_update(std::size_t unit, std::size_t lane) {
  ++units_[unit].version;
  if (!sync_) ++units_[unit].counts[lane];
}

std::vector<LaneState> Ledger::lanes() const {
  std::vector<LaneState> states;
  for (std::uint32_t lane = 0; lane < lane_count(); ++lane) {
    std::uint64_t least = units_.empty() ? 0 : expected(0, lane);
    std::uint64_t most = least;
    for (std::size_t unit = 1; unit < units_.size(); ++unit) {
      least = std::min(least, expected(unit, lane));
      most = std::max(most, expected(unit, lane));
    }
    states.push_back(
        {lane, least, history_[lane][least % std::tuple_size_v<History>], most > least});
  }
  return states;
}

}  // namespace troupe
