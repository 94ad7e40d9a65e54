#pragma once

#include "actors/agent.hpp"
#include "model/results/scorecard.hpp"

namespace troupe {

/// Evaluates checkpoints. An evaluator task reads model_dir and nothing else, so training never
/// depends on it. The chief has one too, which tells it what such a task finds, and does the work
/// itself when there is none.
class Evaluator final : public Actor {
 public:
  /// `had_ended`: the chief found the job ended, and wants fresh figures.
  Evaluator(Host& host, const TaskId& task, bool had_ended = false);

  /// Whether the chief must stop at each checkpoint for its own evaluator.
  static bool pauses_training(const Host& host);

  void start() override;
  void receive(const Address& from, const Message& message) override;
  void on_interrupt(int exit_code) override;
  void fail(int exit_code, const std::string& reason) override;

 private:
  /// What model_dir shows.
  struct View {
    Scorecard scorecard;
    std::optional<std::uint64_t> newest_step;
    bool has_ended = false;
    bool is_taken = false;  ///< Whether another evaluator holds the lock.
  };

  bool is_task() const { return self().task.role == Role::evaluator; }
  void poll();
  void look();
  void act_as_task(const View& view);
  void act_for_chief(const View& view);
  bool is_due(const View& view) const;
  void evaluate(bool final);
  void announce(const Scorecard& scorecard);
  void tell_chief(Message message) const { send({self().task, Part::chief}, std::move(message)); }
  void finish(int exit_code);

  const EvaluationSpec& spec_;
  bool had_ended_;
  bool is_busy_ = false;
  bool is_done_ = false;
  FileLock lock_;
  TimePoint started_;
  std::optional<TimePoint> last_round_;
  std::optional<std::uint64_t> tried_step_;
  std::optional<std::uint64_t> announced_step_;

  // In the chief.
  std::optional<bool> request_;  ///< Whether the evaluation that is asked for is the last.
  TimePoint requested_at_;

  // As a task.
  std::optional<FailureWatch> watch_;
  std::optional<double> chief_time_;
  TimePoint last_heard_;
  WaitNotice waiting_;
};

}  // namespace troupe
