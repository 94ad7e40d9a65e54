#pragma once

#include "actors/sim/simulation.hpp"

namespace troupe {

/// The seconds that one batch takes of a trainer, and of all ps together.
struct BatchCost {
  double input = 0;
  double compute = 0;
  double ps = 0;

  /// As the usual trainer of a run saw it.
  static BatchCost of(const JobStatus& status);
  /// By training for about a second on one core, in memory.
  static BatchCost measure(Workspace& workspace);
};

struct Scenario {
  std::size_t trainers = 1;
  std::size_t ps = 1;
  BatchCost cost;
  Costs machines;
  double straggler = 1;  ///< How many times slower the last trainer is.
};

/// The examples a second that a cluster would train, from the real actors with the arithmetic
/// replaced by its cost.
double forecast(Workspace& workspace, const Scenario& scenario, std::uint64_t seed = 1);

}  // namespace troupe
