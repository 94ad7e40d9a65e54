#pragma once

#include "actors/chief/journal.hpp"
#include "actors/chief/pacer.hpp"
#include "actors/chief/standing.hpp"

namespace troupe {

/// One stretch of training in which the ps, the crews and their lanes stay the same.
class Generation {
 public:
  /// The crews that the present workers can form, with no lanes yet.
  static std::vector<Crew> form_crews(Roster& roster, std::size_t size, TimePoint now);

  /// Deals the lanes, and tells every worker what to do.
  Generation(Actor& chief, Roster& roster, Dealer& dealer, std::uint64_t number,
             const Standing& standing, std::vector<Crew> crews, const std::string& recipe);

  Pacer& pacer() { return pacer_; }
  /// Since the ps were first set up from the first row.
  std::uint64_t examples() const { return examples_; }
  bool involves(const Address& agent) const { return crew_of_.contains(agent); }
  /// Whether dealing again would put an idle or quicker worker to use.
  bool could_be_better() const;

  void note(const Address& agent, wire::Progress::Reader progress);
  void grant(std::uint64_t barrier);

 private:
  void assign(const Address& agent, const Crew* crew, std::uint64_t base_step,
              const std::string& recipe);

  Actor& chief_;
  Roster& roster_;
  Dealer& dealer_;
  std::uint64_t number_;
  std::vector<Crew> crews_;
  Pacer pacer_;
  std::map<Address, std::size_t> crew_of_;
  std::vector<std::uint64_t> crew_examples_;
  std::uint64_t examples_;
  TimePoint began_;
};

}  // namespace troupe
