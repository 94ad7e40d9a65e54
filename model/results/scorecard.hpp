#pragma once

#include "model/results/metric.hpp"
#include "model/workspace.hpp"

namespace troupe {

class TrainedModel;

/// What the evaluations of a model_dir have found so far. It is kept there, so that the best result
/// and the patience of early stopping outlast any task.
struct Scorecard {
  struct Best {
    double value = 0;
    std::uint64_t step = 0;
    std::uint64_t rows_checksum = 0;  ///< Of the eval data that it was measured on.
  };

  std::uint64_t job = 0;  ///< The fingerprint of the job that made the latest.
  std::uint64_t step = 0;
  bool is_final = false;
  std::map<std::string, MetricValues> sets;
  std::map<std::string, std::uint64_t> rows_checksums;  ///< By set.
  std::map<std::string, Best> best;                     ///< By who watches which metric.
  std::string stop_reason;                              ///< Empty unless early stopping has struck.

  /// Blank if there are none. Of another job's, only the best results carry over.
  static Scorecard read(const Workspace& workspace);

  /// Evaluates a checkpoint on every set, writes its summaries, runs the exporters, applies early
  /// stopping, and keeps the outcome. `time` is in Unix seconds.
  void judge(Workspace& workspace, TrainedModel& trained, bool final, double time, const Log& log);
};

}  // namespace troupe
