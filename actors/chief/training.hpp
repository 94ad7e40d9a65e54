#pragma once

#include "actors/chief/generation.hpp"
#include "actors/chief/recovery.hpp"
#include "actors/chief/saver.hpp"
#include "actors/chief/validator.hpp"

namespace troupe {

/// Drives a job from its first step to its last checkpoint, through one generation after another.
class Training {
 public:
  struct Listener {
    std::function<void()> on_generation;
    std::function<void(std::uint64_t step, double loss)> on_step;
    /// Asked as a checkpoint begins: whether training must wait for `on_saved`.
    std::function<bool()> pauses_to_save;
    /// A manifest with an `ending` is the last.
    std::function<void(const Manifest&)> on_saved;
  };

  Training(Actor& chief, Roster& roster, Journal& journal, const Preparation& preparation,
           Listener listener);

  /// A member has joined or gone.
  void on_change(const Address& agent);
  void receive(const Address& agent, const Message& message);
  void tick();

  /// The members that it cannot go on without, and in words all that holds it up.
  std::vector<Address> awaited() const;
  std::string waiting_for() const;

  /// No new steps start until each `hold` has had its `release`.
  void hold() { ++holds_; }
  void release();
  /// Calls `then` once all training so far is saved, or at once if none can be.
  void save_now(std::function<void()> then);
  /// Ends the job at the next step that can be saved.
  void stop(const std::string& reason);

 private:
  void advance();
  void regroup();
  void on_recovered(const Standing& standing, bool is_new);
  void deal();
  void take_progress(const Address& agent, wire::Progress::Reader progress);
  void take_stall(const Address& agent, const std::string& reason);
  void pace();
  std::string reason_to_end(const Pacer& pacer) const;
  bool score_if_due(std::uint64_t step, bool is_ending);
  void on_scored(bool was_corrupt);
  void require_new_work(std::uint64_t last_step);
  std::uint64_t next_round_step(std::uint64_t from) const;
  Duration save_period() const;
  void save(std::uint64_t step, const std::string& ending);
  void on_saved(const Manifest& manifest, const std::string& error);

  Actor& chief_;
  Roster& roster_;
  Journal& journal_;
  const Preparation& preparation_;
  const Job& job_;
  Listener listener_;
  Recovery recovery_;
  Saver saver_;
  std::optional<Validator> validator_;  // If held-out rows choose the weights.
  Dealer dealer_;
  std::optional<Standing> standing_;  // From the end of a recovery until the next begins.
  std::optional<Generation> generation_;
  bool has_begun_ = false;
  bool has_ended_ = false;
  bool is_widening_ = false;
  std::string stall_;

  int holds_ = 0;
  bool pauses_for_save_ = false;
  std::string stop_reason_;
  std::optional<std::uint64_t> saved_step_;
  std::uint64_t attempted_step_ = 0;
  TimePoint next_save_;
  TimePoint next_retry_;
  int failed_saves_ = 0;
  std::vector<std::function<void()>> await_next_save_;
  std::vector<std::function<void()>> await_this_save_;
};

}  // namespace troupe
