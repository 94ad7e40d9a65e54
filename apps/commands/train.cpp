#include <iostream>

#include "actors/tasks.hpp"
#include "apps/run.hpp"
#include "apps/supervisor.hpp"
#include "model/graph/placement.hpp"
#include "model/names.hpp"
#include "model/results/metric.hpp"

namespace troupe {
namespace {

int run_as_processes(const Invocation& call, const Cluster& cluster) {
  check_process_flags(call);
  const auto arguments = [&](const TaskId& task) {
    std::vector<std::string> all = call.job_arguments();
    all.insert(all.begin(), "node");
    for (const auto& [flag, value] : call.flags) {
      const bool passes = flag == "threads" || flag == "transport" || flag == "startup-timeout" ||
                          (flag == "devices" && task.role <= Role::worker) ||
                          (flag == "metrics-port" && task == cluster.chief());
      if (passes) all.push_back(fmt::format("--{}={}", flag, value));
    }
    return all;
  };
  return supervise(cluster, arguments, call.count("max-restarts", 10, 0, 1'000'000), call.log());
}

void print_result(const Result& result, bool as_json) {
  if (as_json) {
    std::vector<std::string> named;
    for (const auto& [name, metrics] : result.eval_sets) {
      if (!name.empty())
        named.push_back(fmt::format(", {}: {}", json_string("eval_" + name), to_json(metrics)));
    }
    std::cout
        << fmt::format(
               R"({{"global_step": {}, "examples": {}, "examples_per_sec": {:.1f}, "eval": {}{}}})",
               result.global_step, result.examples, result.examples_per_sec, to_json(result.eval),
               joined(named, ""))
        << '\n';
    return;
  }
  std::vector<std::vector<std::string>> rows{{"global_step", std::to_string(result.global_step)}};
  for (const auto& [set, metrics] : result.eval_sets) {
    const auto step = static_cast<std::uint64_t>(metrics.at("global_step"));
    if (rows.size() == 1 && step != result.global_step)
      rows.push_back({"best_step", std::to_string(step)});
    for (const auto& [name, value] : metrics) {
      if (name == "global_step") continue;
      rows.push_back({set.empty() ? name : fmt::format("{}: {}", set, name), metric_text(value)});
    }
  }
  std::cout << table_text(rows);
}

int train(const Invocation& call) {
  const Job job = call.job();
  const bool as_processes = call.has("processes");
  const ClusterShape shape{call.count("workers", group_size(job, SIZE_MAX), 1, 1024),
                           call.count("ps", 1, 0, 1024), call.has("evaluator")};
  const Cluster cluster = shape.make(call.program.extensions);
  const int exit_code = as_processes ? run_as_processes(call, cluster)
                                     : run_tasks(call, job, cluster, std::nullopt, true);
  if (exit_code == 0) print_result(read_result(job), call.has("json"));
  return exit_code;
}

int node(const Invocation& call) {
  TaskFlags flags{.cluster_file = call.text("cluster"),
                  .slurm_evaluator = call.has("evaluator"),
                  .custom_roles = call.program.extensions.own_roles()};
  if (call.has("role")) flags.role = call.text("role");
  if (call.has("index")) flags.index = call.count("index", 0, 0, UINT32_MAX);
  if (call.has("ps")) flags.slurm_ps = call.count("ps", 0, 0, 65536);
  const TaskConfig config = read_task_config(flags, process_environment());
  return run_tasks(call, call.job(config.model_dir), config.cluster, config.task, true);
}

}  // namespace

Command train_command() {
  return {"train",
          "JOB",
          "Trains with a whole cluster on this machine.",
          "It resumes from model_dir, and ends with an evaluation if the job has eval data.",
          with_process_flags(
              {{"workers", "N",
                "Trainers, the chief's among them. Left out: as many as one replica needs."},
               {"ps", "M", "Parameter servers. Left out: 1."},
               {"evaluator", "", "Adds an evaluator task, which works while training goes on."},
               {"processes", "", "Runs each task as a process, and restarts those that die."},
               {"max-restarts", "N", "For all those processes together. Left out: 10."},
               {"json", "", "Prints the result as one JSON object."}}),
          train};
}

Command node_command() {
  return {
      "node",
      "JOB",
      "Runs one task of a cluster.",
      "Cluster and role come from these flags, else TF_CONFIG, else CLUSTER_SPEC, else Slurm.",
      with_process_flags({{"role", "ROLE", "chief, worker, ps or evaluator."},
                          {"index", "I", "Among the tasks of that role, from 0."},
                          {"cluster", "FILE", "Holds the JSON of a TF_CONFIG."},
                          {"ps", "M", "Under Slurm: how many of the tasks are ps. Left out: 1."},
                          {"evaluator", "", "Under Slurm: the last task is an evaluator."},
                          {"listen", "HOST:PORT",
                           "Where to listen, if the task's address is not this host's own."}}),
      node};
}

}  // namespace troupe
