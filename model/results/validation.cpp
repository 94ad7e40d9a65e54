#include "model/results/validation.hpp"

#include <algorithm>
#include <cmath>

namespace troupe {
namespace {

constexpr std::uint64_t min_gap_steps = 5;
constexpr std::uint64_t max_scores_per_epoch = 8;
/// Each gap is this part of the steps so far, so that a long job is scored only a few times more.
constexpr std::uint64_t gap_divisor = 6;
/// A model of ids is often best just as an epoch ends, before it sees any row once more.
constexpr std::uint64_t scored_epoch_ends = 4;

constexpr double min_gain = 0.002;
/// A loss that has fallen this low, from about 1 at the start, has nothing left to gain.
constexpr double negligible_loss = 1e-4;
constexpr std::uint64_t min_patience_steps = 300;

}  // namespace

std::uint64_t Validation::next_step(std::uint64_t steps_per_epoch) const {
  const std::uint64_t done = judged_step - first_step;
  const std::uint64_t gap =
      std::max({min_gap_steps, steps_per_epoch / max_scores_per_epoch, done / gap_divisor});
  const std::uint64_t epoch = done / steps_per_epoch + 1;
  const bool is_near_epoch_end = epoch * steps_per_epoch < done + gap + gap / 2;
  const bool stops_there =
      is_near_epoch_end && epoch <= scored_epoch_ends && steps_per_epoch >= min_gap_steps;
  return first_step + (stops_there ? epoch * steps_per_epoch : done + gap);
}

void Validation::add(std::uint64_t step, double loss) {
  judged_step = step;
  if (!std::isfinite(loss)) return;
  if (!best_loss || loss < *best_loss) {
    best_loss = loss;
    best_step = step;
  }
  if (!gain_loss ||
      *gain_loss - loss > std::max(min_gain * std::abs(*gain_loss), negligible_loss)) {
    gain_loss = loss;
    gain_step = step;
  }
}

bool Validation::has_stalled(std::uint64_t steps_per_epoch) const {
  // It waits as long again as the last gain took, and sees every row at least twice: an id
  // that occurs a few times may teach nothing in the first epoch.
  const std::uint64_t patience = std::max(min_patience_steps, gain_step - first_step);
  return judged_step >= first_step + 2 * steps_per_epoch && judged_step >= gain_step + patience;
}

}  // namespace troupe
