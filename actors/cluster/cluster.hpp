#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "schema/address.hpp"

namespace troupe {

Role role_named(const std::string& name);

/// The tasks of a job as one of them knows it, with their "host:port" addresses.
struct Cluster {
  std::map<TaskId, std::string> addresses;
  std::map<Role, std::string> custom_roles;
  /// Kubeflow's dynamic form: a task is told of only some others, and finds the chief in model_dir.
  bool is_partial = false;

  /// A chief, `trainers` - 1 workers and the ps, with no addresses yet.
  static Cluster of_size(std::size_t trainers, std::size_t ps);
  /// `role` may be a custom one.
  TaskId add(const std::string& role, std::uint32_t index, std::string address);

  std::vector<TaskId> tasks(Role role) const;
  /// The chief's task, or with none the first worker's.
  TaskId chief() const;
  /// The chief's task first.
  std::vector<TaskId> trainers() const;
  /// The tasks that hold variables: the ps, or with none the chief's.
  std::vector<TaskId> holders() const;

  std::string role_name(Role role) const;
  /// "worker 3".
  std::string name(const TaskId& task) const;
  /// "worker 3 at host:2222".
  std::string locate(const TaskId& task) const;
  /// Empty if it is not known.
  std::string address(const TaskId& task) const;

  /// The tasks among `others` whose address has the same host as that of `task`.
  std::vector<TaskId> neighbours(const TaskId& task, const std::vector<TaskId>& others) const;

  /// As the "cluster" of a TF_CONFIG.
  std::string to_json() const;
};

/// A process's place in its cluster.
struct TaskConfig {
  Cluster cluster;
  TaskId task;
  std::string model_dir;  ///< If the environment gives one.
};

/// What flags say in place of the environment.
struct TaskFlags {
  std::string cluster_file;
  std::optional<std::string> role;
  std::optional<std::uint32_t> index;
  std::optional<std::size_t> slurm_ps;
  bool slurm_evaluator = false;
  std::vector<std::string> custom_roles;  ///< Those that this program has actors for.
};

using Environment = std::function<std::optional<std::string>(const char* name)>;
Environment process_environment();

/// From the flags, else TF_CONFIG, else Vertex AI's CLUSTER_SPEC, else Slurm; with none of them, a
/// cluster of one. Throws an InputError that says what is wrong with it.
TaskConfig read_task_config(const TaskFlags& flags, const Environment& environment);

/// Nothing outside a Slurm step.
std::optional<TaskConfig> read_slurm_config(const TaskFlags& flags, const Environment& environment);

}  // namespace troupe
