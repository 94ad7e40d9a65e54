#include "actors/chief/standing.hpp"

#include <algorithm>

namespace troupe {
namespace {

std::uint64_t step_after(std::uint64_t base_step, const std::vector<LaneState>& lanes, bool sync) {
  std::uint64_t batches = 0;
  for (const LaneState& lane : lanes) batches = sync ? lane.count : batches + lane.count;
  return base_step + batches;
}

}  // namespace

std::optional<Standing> Standing::of(std::span<const wire::PsState::Reader> states, bool sync) {
  Standing standing{states.front().getLineage(), states.front().getBaseStep()};
  for (std::size_t ps = 0; ps < states.size(); ++ps) {
    const auto state = states[ps];
    if (state.getLineage() == 0 || state.getLineage() != standing.lineage ||
        state.getPsIndex() != ps || state.getPsCount() != states.size()) {
      return std::nullopt;
    }
    if (state.getHoldsNothing()) continue;
    const auto lanes = from_wire(state.getLanes());
    if (standing.lanes.empty()) standing.lanes = lanes;
    if (lanes.size() != standing.lanes.size()) return std::nullopt;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      LaneState& least = standing.lanes[i];
      const bool partial = least.partial || lanes[i].partial || least.count != lanes[i].count;
      if (lanes[i].count < least.count) least = lanes[i];
      least.number = static_cast<std::uint32_t>(i);
      least.partial = partial;
    }
  }
  if (standing.lanes.empty()) return std::nullopt;
  standing.step = step_after(standing.base_step, standing.lanes, sync);
  return standing;
}

std::uint64_t Standing::furthest_step(std::span<const wire::PsState::Reader> states, bool sync) {
  std::uint64_t step = 0;
  for (const auto state : states)
    step = std::max(step, step_after(state.getBaseStep(), from_wire(state.getLanes()), sync));
  return step;
}

bool Standing::has_partial_batches() const {
  return std::ranges::any_of(lanes, &LaneState::partial);
}

std::uint64_t Standing::examples() const {
  std::uint64_t total = 0;
  for (const LaneState& lane : lanes) total += lane.position.examples;
  return total;
}

}  // namespace troupe
