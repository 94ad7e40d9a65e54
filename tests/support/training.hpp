#pragma once

#include "actors/custom/custom_actor.hpp"
#include "actors/runtime/host.hpp"
#include "actors/tasks.hpp"
#include "model/results/metric.hpp"
#include "tests/support/support.hpp"

// Whole jobs in this process, on real threads and a real model_dir.

namespace troupe::test {

struct Run {
  int exit_code;
  std::string log;
};

Run run(const Job& job, const ClusterShape& shape = {1, 1}, HostOptions options = {});

/// Requires that it ends well, and returns the variables that it saved.
Variables train(const Job& job, const ClusterShape& shape = {1, 1}, HostOptions options = {});

// Of the newest checkpoint, or else of the warm start.
Variables variables_of(const Job& job);
MetricValues metrics_of(const Job& job);
std::string predictions_of(const Job& job, const DataSet& data,
                           const std::vector<std::string>& keep = {});

/// The numbers in `predictions_of`, without the classes.
std::vector<float> predicted_numbers(const Job& job, const DataSet& data);

/// Jobs on shop.csv, with 16 rows in a batch and no end. Append `train` keys by overrides.
extern const std::string dense_job;
extern const std::string embedding_job;
extern const std::string two_task_job;

}  // namespace troupe::test
