#pragma once

#include "actors/sim/forecast.hpp"

namespace troupe {

/// What held a run back, and what to change.
struct Diagnosis {
  enum class Bottleneck : std::uint8_t { compute, input, ps, network, straggler };

  Bottleneck bottleneck = Bottleneck::compute;
  std::string finding;
  std::string remedy;
  Scenario as_run;
  Scenario remedied;

  /// Nothing if the run was too short to tell.
  static std::optional<Diagnosis> of(const JobStatus& status);

  /// One line, with the gain that the simulator predicts.
  std::string describe(Workspace& workspace) const;
};

}  // namespace troupe
