#pragma once

#include <set>

#include "actors/chief/roster.hpp"
#include "actors/custom/hook.hpp"
#include "actors/runtime/actor.hpp"

namespace troupe {

/// The users' hooks and custom actors, as the chief serves them: it tells them what happens, and
/// passes on their letters.
class Audience {
 public:
  using Stop = std::function<void(const std::string& reason)>;

  Audience(Actor& chief, Roster& roster, Stop stop);

  /// Tells the custom actors of the model and of all tasks.
  void introduce_all(const std::string& recipe);
  void tell_step(std::uint64_t step, double loss);
  void tell_checkpoint(std::uint64_t step, const std::string& folder);
  void tell(const Message& event);
  void receive(const Address& agent, const Message& message);

  /// At the end, each custom actor finishes what it has asked of the ps.
  void ask_to_settle();
  bool is_settled() const;

 private:
  Actor& chief_;
  Roster& roster_;
  Stop stop_;
  std::vector<std::unique_ptr<Hook>> hooks_;
  std::vector<Address> listeners_;
  std::set<Address> unsettled_;
};

}  // namespace troupe
