#pragma once

#include <cstdint>
#include <vector>

namespace troupe {

class Section;

/// A learning rate over the steps of a job.
struct Schedule {
  enum class Shape : std::uint8_t { constant, step, exponential, cosine };

  float rate = 0;
  Shape shape = Shape::constant;
  std::int64_t warmup_steps = 0;
  std::int64_t steps = 1;
  std::vector<int> boundaries;
  float factor = 0.1F;
  bool staircase = false;

  /// The rate of the update that is made at global step `step`; the first is at 0.
  double at(std::uint64_t step) const;
};

void read_schedule(Section& section, Schedule& schedule);

}  // namespace troupe
