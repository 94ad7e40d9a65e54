#pragma once

#include <cstdint>
#include <optional>

namespace troupe {

/// How a job's weights have done on its held-out rows. Checkpoints keep it.
struct Validation {
  std::uint64_t first_step = 0;   ///< Where training on these rows began.
  std::uint64_t judged_step = 0;  ///< The last that was scored.
  std::uint64_t best_step = 0;
  std::optional<double> best_loss;
  /// The last score that was clearly better than all before.
  std::uint64_t gain_step = 0;
  std::optional<double> gain_loss;

  static Validation from_step(std::uint64_t step) { return {step, step, step, {}, step, {}}; }

  /// The next step to score. Steps count, and not seconds, so that a job repeats.
  std::uint64_t next_step(std::uint64_t steps_per_epoch) const;
  void add(std::uint64_t step, double loss);
  /// Whether more training is unlikely to do better.
  bool has_stalled(std::uint64_t steps_per_epoch) const;
};

}  // namespace troupe
