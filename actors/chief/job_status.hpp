#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/files/files.hpp"

namespace troupe {

/// Where a trainer's time has gone, in seconds.
struct WorkerStatus {
  std::string name;
  bool present = false;
  std::uint64_t batches = 0;
  double input = 0;
  double compute = 0;
  double on_ps = 0;
  double on_others = 0;

  double total() const { return input + compute + on_ps + on_others; }
};

struct PsStatus {
  std::string name;
  bool present = false;
  double busy_seconds = 0;
  std::uint64_t bytes_held = 0;
  std::uint64_t bytes_moved = 0;
  double staleness = 0;  ///< The updates that a gradient missed, on average.
};

/// One figure about one task.
struct Gauge {
  std::string name;
  std::string task;
  double value;
};

/// The job as its chief sees it. The chief keeps a copy in model_dir, which is how tasks that have
/// no connection to it learn of it.
struct JobStatus {
  std::uint64_t run = 0;  ///< Differs for each chief.
  std::uint64_t job = 0;  ///< Its fingerprint.
  double unix_time = 0;
  std::string state =
      "starting";  ///< Or training, waiting, evaluating, finished, interrupted, failed.
  std::string reason;
  int exit_code = 0;
  std::string chief_address;

  bool sync = false;
  std::uint64_t replicas = 1;
  double first_step_time = 0;
  std::uint64_t step = 0;
  std::uint64_t examples = 0;
  double training_seconds = 0;
  double examples_per_sec = 0;  ///< Of this chief's run.
  double loss = 0;
  double progress = -1;  ///< From 0 to 1; negative if the end is not known.
  std::vector<WorkerStatus> workers;
  std::vector<PsStatus> ps;

  /// Nothing if there is none, or it cannot be read.
  static std::optional<JobStatus> read(Files& files, const std::string& model_dir);
  void write(Files& files, const std::string& model_dir) const;
  std::string to_json() const;

  bool is_over() const {
    return state == "finished" || state == "interrupted" || state == "failed";
  }
  /// The share of a ps's time that it has worked.
  double load_of(const PsStatus& server) const;
  std::vector<Gauge> task_gauges() const;
};

/// Tells a failure of this run of the job from one that an earlier run left in model_dir.
class FailureWatch {
 public:
  FailureWatch(Files& files, std::string model_dir);

  /// Reads the status, which stays valid until the next call.
  const std::optional<JobStatus>& poll();
  const std::optional<JobStatus>& status() const { return status_; }
  bool has_failed() const {
    return status_ && status_->state == "failed" && status_->run != failed_before_;
  }

 private:
  Files& files_;
  std::string model_dir_;
  std::optional<JobStatus> status_;
  std::uint64_t failed_before_ = 0;
};

}  // namespace troupe
