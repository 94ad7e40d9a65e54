#include "actors/chief/roster.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/names.hpp"
#include "schema/convert.hpp"

namespace troupe {

Roster::Roster(const Cluster& cluster, const std::vector<TaskId>& custom_tasks)
    : cluster_(cluster) {
  const auto expect_all = [&](const std::vector<TaskId>& tasks, Part agent) {
    for (const TaskId& task : tasks) members_[{task, agent}].address = cluster.address(task);
  };
  expect_all(cluster.trainers(), Part::worker_agent);
  expect_all(cluster.holders(), Part::ps_agent);
  expect_all(custom_tasks, Part::custom_agent);
  holders_ = absent(Part::ps_agent);
}

Member* Roster::find(const Address& agent) {
  const auto found = members_.find(agent);
  return found != members_.end() && found->second.present ? &found->second : nullptr;
}

bool Roster::join(const Address& agent, wire::Join::Reader join, TimePoint now) {
  const bool may_be_new = agent.part == Part::worker_agent || agent.part == Part::custom_agent;
  expect(members_.contains(agent) || (may_be_new && members_.size() < most_members),
         "a task joins that the cluster has no place for");
  Member& member = members_[agent];
  member.last_heard = now;
  if (member.present && member.session == join.getSession()) return false;
  const std::string listed = cluster_.address(agent.task);
  member = {
      true, false, false, join.getSession(), listed.empty() ? text_of(join.getAddress()) : listed,
      now};
  return true;
}

std::size_t Roster::holder_index(const Address& agent) const {
  const auto found = std::ranges::lower_bound(holders_, agent);
  expect(found != holders_.end() && *found == agent, "something other than a ps speaks for one");
  return found - holders_.begin();
}

std::vector<Address> Roster::select(Part agent, bool present) const {
  std::vector<Address> found;
  for (const auto& [address, member] : members_) {
    if (address.part == agent && member.present == present) found.push_back(address);
  }
  return found;
}

std::vector<Address> Roster::present(Part agent) const { return select(agent, true); }

std::vector<Address> Roster::absent(Part agent) const { return select(agent, false); }

std::string Roster::describe(const std::vector<Address>& agents) const {
  constexpr std::size_t shown = 3;
  std::vector<std::string> parts;
  for (const Address& agent : std::span(agents).first(std::min(shown, agents.size()))) {
    parts.push_back(cluster_.locate(agent.task) + ": " + members_.at(agent).last_error);
  }
  if (agents.size() > shown) parts.push_back(fmt::format("and {} more", agents.size() - shown));
  return joined(parts, "; ");
}

void Roster::to_wire(std::span<const Address> agents, capnp::List<wire::Task>::Builder out) const {
  for (unsigned i = 0; i < out.size(); ++i) {
    troupe::to_wire(agents[i].task, out[i]);
    out[i].setAddress(members_.at(agents[i]).address);
  }
}

}  // namespace troupe
