#include "actors/chief/dealer.hpp"

#include <algorithm>

namespace troupe {

void Dealer::retire(const std::vector<LaneState>& lanes) {
  for (const LaneState& lane : lanes) retired_.insert(lane.number);
}

void Dealer::deal(const std::vector<LaneState>& lanes, bool sync, std::vector<Crew>& crews) {
  std::vector<LaneState> open;
  std::set<Address> owners;
  for (const LaneState& lane : lanes) {
    if (retired_.contains(lane.number)) continue;
    open.push_back(lane);
    if (owners_.contains(lane.number)) owners.insert(owners_[lane.number]);
  }
  if (open.empty()) return;
  std::ranges::stable_sort(crews, {}, [&](const Crew& crew) {
    return std::pair(crew.is_slow, !owners.contains(crew.agents.front()));
  });
  const std::span working = std::span(crews).first(std::min(crews.size(), open.size()));
  std::map<Address, Crew*> by_leader;
  for (Crew& crew : working) by_leader[crew.agents.front()] = &crew;

  std::vector<LaneState> loose;
  for (const LaneState& lane : open) {
    const auto last = by_leader.find(owners_[lane.number]);
    const bool stays =
        last != by_leader.end() && last->second->lanes.size() < open.size() / working.size();
    (stays ? last->second->lanes : loose).push_back(lane);
  }
  std::set<std::pair<std::size_t, Crew*>> by_load;
  for (Crew& crew : working) by_load.emplace(crew.lanes.size(), &crew);
  for (const LaneState& lane : loose) {
    Crew& lightest = *by_load.begin()->second;
    by_load.erase(by_load.begin());
    lightest.lanes.push_back(lane);
    by_load.emplace(lightest.lanes.size(), &lightest);
    owners_[lane.number] = lightest.agents.front();
  }
  for (std::size_t spare = working.size(); sync && spare < crews.size(); ++spare) {
    crews[spare].lanes = working[working.size() - 1 - spare % working.size()].lanes;
    crews[spare].is_backup = true;
  }
}

}  // namespace troupe
