#pragma once

#include <map>

#include "actors/cluster/cluster.hpp"
#include "actors/runtime/platform.hpp"

namespace troupe {

/// A worker, a ps or a custom actor, as the chief knows it.
struct Member {
  bool present = false;
  bool dismissed = false;
  bool owes_goodbye = false;
  std::uint64_t session = 0;
  std::string address;
  TimePoint last_heard;
  std::string last_error = "no answer yet";

  bool has_recipe = false;
  int stalls = 0;  ///< Since it last got on.
  TimePoint benched_until;
  double seconds_per_batch = 0;
};

/// The members that the cluster lists or that have joined, by the address of their agent.
class Roster {
 public:
  static constexpr std::size_t most_members = 100'000;

  Roster(const Cluster& cluster, const std::vector<TaskId>& custom_tasks);

  std::map<Address, Member>& members() { return members_; }
  /// Null unless it is present.
  Member* find(const Address& agent);
  /// Returns false if this session had joined already.
  bool join(const Address& agent, wire::Join::Reader join, TimePoint now);

  /// The agents of the ps, in the order of their shards.
  const std::vector<Address>& holders() const { return holders_; }
  std::size_t holder_index(const Address& agent) const;
  std::vector<Address> present(Part agent) const;
  std::vector<Address> absent(Part agent) const;

  /// "ps 0 at host:2222: Connection refused", for the first few.
  std::string describe(const std::vector<Address>& agents) const;
  void to_wire(std::span<const Address> agents, capnp::List<wire::Task>::Builder out) const;

 private:
  std::vector<Address> select(Part agent, bool present) const;

  const Cluster& cluster_;
  std::vector<Address> holders_;
  std::map<Address, Member> members_;
};

}  // namespace troupe
