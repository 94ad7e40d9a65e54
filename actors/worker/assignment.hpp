#pragma once

#include <algorithm>

#include "schema/address.hpp"
#include "schema/convert.hpp"

namespace troupe {

/// What the chief has told a worker for one generation.
struct Assignment {
  std::uint64_t generation = 0;
  std::vector<TaskId> ps;
  std::vector<TaskId> group;  ///< Empty while the worker idles.
  std::uint64_t base_step = 0;

  static Assignment from(wire::Assign::Reader assign) {
    Assignment read{assign.getGeneration(), {}, {}, assign.getBaseStep()};
    for (const auto task : assign.getPs()) read.ps.push_back(from_wire(task));
    for (const auto task : assign.getGroup()) read.group.push_back(from_wire(task));
    expect(read.group.empty() || !read.ps.empty(), "an assignment has no ps");
    return read;
  }

  Address ps_address(std::size_t index) const { return {ps[index], Part::ps}; }
  Address leader() const { return {group.front(), Part::worker}; }

  std::size_t ps_index(const Address& address) const {
    const auto found = std::ranges::find(ps, address.task);
    expect(found != ps.end() && address.part == Part::ps,
           "values come from something other than a ps");
    return found - ps.begin();
  }

  /// Whether this generation's work depends on a peer.
  bool involves(const Address& peer) const {
    return !group.empty() && std::ranges::count(peer.part == Part::ps ? ps : group, peer.task) > 0;
  }
};

}  // namespace troupe
