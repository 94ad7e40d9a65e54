#pragma once

#include <caf/event_based_actor.hpp>
#include <caf/execution_unit.hpp>

#include "actors/runtime/platform.hpp"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace troupe {

/// Lets CAF run actors on an Executor: a thread that also serves their sockets, or a simulated one.
class ExecutorUnit final : public caf::execution_unit {
 public:
  ExecutorUnit(caf::actor_system& system, Executor& executor)
      : caf::execution_unit(&system), executor_(executor) {}

  void exec_later(caf::resumable* job) override {
    executor_.post([this, owned = caf::intrusive_ptr<caf::resumable>(job, false)] {
      // One message at a time keeps the actors of a thread in step, and their sockets served.
      if (owned->resume(this, 1) != caf::resumable::resume_later) return;
      intrusive_ptr_add_ref(owned.get());
      exec_later(owned.get());
    });
  }

 private:
  Executor& executor_;
};

/// A CAF actor that runs on its own unit, whoever sends to it.
class PinnedActor : public caf::event_based_actor {
 public:
  using Definition = std::function<caf::behavior(caf::event_based_actor*)>;

  PinnedActor(caf::actor_config& config, ExecutorUnit* home, bool floats, Definition definition)
      : caf::event_based_actor(config),
        home_(home),
        floats_(floats),
        definition_(std::move(definition)) {}

  caf::behavior make_behavior() override { return definition_(this); }

  using caf::event_based_actor::enqueue;
  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* waker) override {
    hand_over();
    caf::event_based_actor::enqueue(std::move(element),
                                    floats_ && waker != nullptr ? waker : home_);
  }

  caf::invoke_message_result consume(caf::mailbox_element& element) override {
    take_over();
    const auto result = caf::event_based_actor::consume(element);
    hand_over();
    return result;
  }

 private:
  // The mailbox orders these in Debian's CAF, where ThreadSanitizer cannot see it.
#ifdef __SANITIZE_THREAD__
  void hand_over() { __tsan_release(&home_); }
  void take_over() { __tsan_acquire(&home_); }
#else
  void hand_over() {}
  void take_over() {}
#endif

  ExecutorUnit* home_;
  bool floats_;
  Definition definition_;
};

}  // namespace troupe
