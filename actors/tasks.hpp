#pragma once

#include "actors/runtime/host.hpp"

namespace troupe {

/// Adds to a host the actors that make up one task of its cluster.
void add_task(Host& host, const TaskId& task);

/// A cluster for one machine or a simulator. With no ps, the chief's task holds the variables.
struct ClusterShape {
  std::size_t trainers = 1;
  std::size_t ps = 0;
  bool evaluator = false;
  std::map<std::string, std::uint32_t> custom_tasks;  ///< By role; one of each that is left out.

  Cluster make(const Extensions& extensions) const;
};

}  // namespace troupe
