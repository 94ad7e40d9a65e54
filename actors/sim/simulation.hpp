#pragma once

#include "actors/chief/job_status.hpp"
#include "actors/sim/costs.hpp"
#include "actors/tasks.hpp"
#include "model/workspace.hpp"

namespace troupe {

struct SimulationOptions {
  ClusterShape cluster;
  std::uint64_t seed = 1;
  Extensions extensions;
  Costs costs;
  bool keeps_timeline = false;
  /// Leaves the arithmetic out, so that only times mean anything.
  bool skips_arithmetic = false;
  /// Spares loading the job's data again. It must outlive the simulation.
  Workspace* lender = nullptr;
};

/// A whole cluster on virtual time, in the caller's thread: the production actors, a process for
/// each task, and model_dir in memory. The same job and options give the same run.
class Simulation {
 public:
  struct Outcome {
    std::string problem;  ///< A hang, or a task that did not exit 0; empty if all went well.
    JobStatus status;
    double seconds = 0;
    std::uint64_t messages = 0;
    std::uint64_t trace = 0;  ///< A fingerprint of all that happened, and when.
    std::vector<std::string> faults;
    std::string log;
  };

  Simulation(Job job, SimulationOptions options);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  /// Runs until all tasks have exited, or nothing has got on for ten minutes, or `is_enough`.
  Outcome run(const std::function<bool()>& is_enough = nullptr);

  // When to act. Call these before `run`, or from an action.
  void after(Duration delay, std::function<void()> action);
  /// Once so many messages, other than heartbeats, have passed between tasks.
  void at_message(std::uint64_t count, std::function<void()> action);
  /// Draws faults of every kind from the seed, and spreads them over the first `messages`.
  void add_random_faults(int count, std::uint64_t messages);

  // Faults. A task that is killed or terminated starts again `down_for` after it has gone.
  void kill(const Peer& task, Duration down_for);
  void terminate(const Peer& task, Duration down_for);
  void freeze(const Peer& task, Duration length);
  void slow_down(const Peer& task, double factor);
  void reset_connections(const Peer& task);
  /// From `other`, or with none from all.
  void cut_off(const Peer& task, const std::optional<Peer>& other, Duration length);
  /// Kills all tasks, and loses what they had not synced to the disk.
  void cut_power(Duration down_for);
  /// Kills whichever task makes the `count`-th change to a checkpoint from now.
  void kill_writer(int count, Duration down_for);
  /// No checkpoint can be written for a while.
  void fill_disk(Duration length);
  /// Flips a bit in the newest checkpoint, if there is an older one and the job is not over.
  void corrupt_checkpoint();
  /// Lets a test change messages on their way.
  void tamper(std::function<void(const Address& from, const Address& to, Message&)> change);

  Duration elapsed() const;
  const Efforts& efforts() const;
  /// The simulated model_dir, with its checkpoints.
  Workspace& workspace();
  /// Of the newest checkpoint.
  Variables variables();
  /// For Perfetto, if the options keep one.
  std::string timeline() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe
