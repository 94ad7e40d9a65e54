#pragma once

#include "actors/sim/simulation.hpp"

namespace troupe {

/// Runs a job under random faults, and holds each run against one that nothing disturbed.
class Trials {
 public:
  struct Trial {
    /// Its `problem` also tells of a broken promise: other steps or examples, or in sync mode other
    /// weights.
    Simulation::Outcome outcome;
    Variables variables;
    std::string timeline;
  };

  Trials(Job job, SimulationOptions options) : job_(std::move(job)), options_(std::move(options)) {}

  Trial run(std::uint64_t seed, int faults);

 private:
  static Trial finish(Simulation& simulation);
  std::string broken_promise(const Trial& trial) const;

  Job job_;
  SimulationOptions options_;
  std::unique_ptr<Simulation> calm_simulation_;  // It lends its data to the others.
  Trial calm_;
};

}  // namespace troupe
