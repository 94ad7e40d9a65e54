#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"

namespace caf {
class actor_system;
}

namespace troupe {

/// A CAF actor system with no polling threads. Several hosts may share one.
std::shared_ptr<caf::actor_system> make_actor_system();

/// The CAF actor around an Actor. Any thread may post to it.
class Mailbox {
 public:
  /// An actor that `floats` runs on the thread of whoever wakes it, which spares a hand-off; it may
  /// have no connections. Any other runs on `executor` alone.
  Mailbox(caf::actor_system& system, Executor& executor, Actor& actor, bool floats, Log log);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  Executor& executor() const { return executor_; }

  /// `sender` is the local actor that is running now, if any.
  void deliver(const Address& from, Message message, const Mailbox* sender) const;
  void call(std::function<void()> handler) const;

 private:
  struct State;
  Executor& executor_;
  std::unique_ptr<State> state_;
};

}  // namespace troupe
