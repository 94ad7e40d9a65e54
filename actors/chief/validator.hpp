#pragma once

#include "actors/runtime/actor.hpp"
#include "model/workspace.hpp"

namespace troupe {

/// Scores checkpoints on the held-out rows, remembers the best, and says when to stop. Training
/// waits at each step that is to be scored, so the outcome depends on no timing.
class Validator {
 public:
  /// Takes whether the checkpoint turned out corrupt, and was set aside.
  using Done = std::function<void(bool was_corrupt)>;

  Validator(Actor& chief, Done done) : chief_(chief), done_(std::move(done)) {}

  /// Training starts, or starts again, from a checkpoint that had this state.
  void reset(const Validation& state, std::uint64_t steps_per_epoch);

  const Validation& state() const { return state_; }
  bool is_busy() const { return is_busy_; }
  /// Training must not pass this step until it has been scored.
  std::uint64_t next_step() const { return state_.next_step(steps_per_epoch_); }
  bool has_stalled() const { return state_.has_stalled(steps_per_epoch_); }

  /// The step must have a checkpoint.
  void score(std::uint64_t step);

 private:
  Actor& chief_;
  Done done_;
  Validation state_;
  std::uint64_t steps_per_epoch_ = 1;
  bool is_busy_ = false;
  std::uint64_t resets_ = 0;
};

}  // namespace troupe
