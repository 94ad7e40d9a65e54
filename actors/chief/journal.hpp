#pragma once

#include "actors/chief/job_status.hpp"
#include "actors/chief/roster.hpp"
#include "actors/runtime/actor.hpp"
#include "model/results/events.hpp"

namespace troupe {

/// The chief's account of the run, which it writes to status.json and for TensorBoard.
class Journal {
 public:
  Journal(Actor& chief, Roster& roster);

  JobStatus& status() { return status_; }
  /// Lets it show how much of the job is done.
  void expect_examples(std::uint64_t total) { total_examples_ = total; }

  /// Training starts, or starts again, from here.
  void restart(std::uint64_t step, std::uint64_t examples);
  void note_position(std::uint64_t step, std::uint64_t examples);
  /// Call `note_position` first.
  void note_progress(const TaskId& worker, wire::Progress::Reader progress);
  void note_load(const TaskId& ps, wire::PsLoad::Reader load);

  /// Brings the status up to date, and shows it to the host's watcher.
  void publish();
  /// Publishes and writes. `then` runs once all that is known now has been written, or could not
  /// be.
  void write(std::function<void()> then = nullptr);

 private:
  struct Event {
    double time;
    std::uint64_t step;
    std::string summary;  ///< Empty for a restart.
  };

  struct Mark {
    TimePoint time;
    std::uint64_t step = 0;
    std::uint64_t examples = 0;
  };

  void add(std::uint64_t step, std::string summary);
  void add_rates();

  Actor& chief_;
  Roster& roster_;
  JobStatus status_;
  std::map<TaskId, WorkerStatus> workers_;
  std::map<TaskId, PsStatus> ps_;
  std::map<TaskId, double> busy_reported_;
  std::uint64_t total_examples_ = 0;

  std::optional<Mark> first_;  // The rate is timed from here.
  bool is_warm_ = false;
  Mark rated_;
  std::vector<Event> events_;
  std::shared_ptr<std::optional<EventWriter>> writer_ =
      std::make_shared<std::optional<EventWriter>>();
  bool writing_ = false;
  bool has_complained_ = false;
  std::function<void()> then_;
};

}  // namespace troupe
