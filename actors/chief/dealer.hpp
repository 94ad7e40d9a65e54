#pragma once

#include <map>
#include <set>

#include "schema/address.hpp"
#include "schema/convert.hpp"

namespace troupe {

/// The workers that form one replica, and the lanes that they read.
struct Crew {
  std::vector<Address> agents;  ///< The first leads.
  bool is_slow = false;
  std::vector<LaneState> lanes;  ///< None for a crew that idles.
  bool is_backup = false;        ///< It computes what another crew does.
};

/// Shares out the lanes. A lane stays with its last crew where it can, which has its rows decoded.
class Dealer {
 public:
  /// With more crews than lanes, the slow ones are spare: they idle, or in sync mode back others
  /// up.
  void deal(const std::vector<LaneState>& lanes, bool sync, std::vector<Crew>& crews);

  /// These lanes have no batches left, and are dealt no more.
  void retire(const std::vector<LaneState>& lanes);
  void reopen_all() { retired_.clear(); }

 private:
  std::map<std::uint32_t, Address> owners_;
  std::set<std::uint32_t> retired_;
};

}  // namespace troupe
