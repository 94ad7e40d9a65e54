#pragma once

#include "actors/sim/trial.hpp"
#include "troupe/troupe.hpp"

namespace troupe {

/// A simulated cluster that runs a program's own layers, hooks and actors.
inline Simulation simulate(const Program& program, const JobBuilder& job,
                           SimulationOptions options = {}) {
  options.extensions = program.extensions;
  return {program.check(job), std::move(options)};
}

}  // namespace troupe
