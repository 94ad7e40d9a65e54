#include "model/variables/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/job/section.hpp"

namespace troupe {

double Schedule::at(std::uint64_t step) const {
  const auto now = static_cast<double>(step);
  const auto warmup = static_cast<double>(warmup_steps);
  if (now < warmup) return rate * (now + 1) / warmup;
  const double progress = (now - warmup) / static_cast<double>(steps);
  switch (shape) {
    case Shape::constant:
      break;
    case Shape::step:
      return rate *
             std::pow(factor, std::ranges::count_if(boundaries, [&](int at) { return at <= now; }));
    case Shape::exponential:
      return rate * std::pow(factor, staircase ? std::floor(progress) : progress);
    case Shape::cosine:
      return rate * std::lerp(static_cast<double>(factor), 1.0,
                              (1 + std::cos(std::numbers::pi * std::min(progress, 1.0))) / 2);
  }
  return rate;
}

void read_schedule(Section& section, Schedule& schedule) {
  const std::vector<std::string> shapes{"constant", "step", "exponential", "cosine"};
  section.by_type(shapes, "constant", "How the rate falls.", [&](const std::string& type) {
    using Shape = Schedule::Shape;
    schedule.shape = static_cast<Shape>(std::ranges::find(shapes, type) - shapes.begin());
    if (schedule.shape == Shape::constant) return;
    if (schedule.shape == Shape::step) {
      section.require("boundaries", schedule.boundaries, "The steps at which it falls.",
                      at_least(0));
    } else {
      section.require("steps", schedule.steps, "The length of one fall, after the warm-up.",
                      at_least(1));
    }
    if (schedule.shape == Shape::cosine) schedule.factor = 0;
    section.read("factor", schedule.factor,
                 "What a fall multiplies the rate by. Left out: 0.1, or 0 for `cosine`.", {0, 1});
    if (schedule.shape == Shape::exponential) {
      section.read("staircase", schedule.staircase, "Whether it falls all at once.");
    }
  });
  section.read("warmup_steps", schedule.warmup_steps,
               "The rate first rises linearly for this long.", at_least(0));
}

}  // namespace troupe
