#pragma once

#include <memory>

#include "actors/cluster/cluster.hpp"
#include "actors/custom/custom_actor.hpp"

namespace troupe {

/// What a program adds to the cluster. Each is made anew whenever its task starts.
struct Extensions {
  std::vector<std::function<std::unique_ptr<Hook>()>> hooks;
  /// By role. That of a built-in role runs in each task of that role, beside its usual work.
  std::map<std::string, std::function<std::unique_ptr<CustomActor>()>> actors;

  /// The roles that only these actors give a cluster.
  std::vector<std::string> own_roles() const {
    std::vector<std::string> names;
    for (const auto& entry : actors) {
      if (is_custom(role_named(entry.first))) names.push_back(entry.first);
    }
    return names;
  }

  /// The tasks that run one.
  std::vector<TaskId> custom_tasks(const Cluster& cluster) const {
    std::vector<TaskId> tasks;
    for (const auto& entry : actors) {
      for (const TaskId& task : cluster.tasks(role_named(entry.first))) tasks.push_back(task);
    }
    return tasks;
  }
};

}  // namespace troupe
