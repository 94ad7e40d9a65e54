#include "model/variables/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {

bool Optimizer::update_rows(const OptimizerStep& step, const RowUpdate& rows) const {
  bool finite = true;
  for (std::size_t i = 0; i < rows.rows.size(); ++i) {
    float* row = rows.rows[i] + rows.offset;
    const ScaledGradient gradient{rows.gradients + i * rows.gradient_stride, 1};
    finite &= update(step, {{&gradient, 1}, row, row, row + rows.width, rows.width}, 0, rows.width);
  }
  return finite;
}

bool ElementOptimizer::update(const OptimizerStep& step, const DenseUpdate& update,
                              std::size_t begin, std::size_t end) const {
  std::vector<float> state(slots().size());
  bool finite = true;
  for (std::size_t i = begin; i < end; ++i) {
    float gradient = 0;
    for (const auto& part : update.gradients) gradient += part.scale * part.values[i];
    for (std::size_t s = 0; s < state.size(); ++s)
      state[s] = update.slots[s * update.slot_stride + i];
    update.updated[i] = this->step(step.retained * update.weights[i],
                                   std::clamp(gradient, -step.clip, step.clip), step.rate, state);
    finite &= std::isfinite(gradient) && std::isfinite(update.updated[i]);
    for (std::size_t s = 0; s < state.size(); ++s) {
      finite &= std::isfinite(update.slots[s * update.slot_stride + i] = state[s]);
    }
  }
  return finite;
}

OptimizerStep OptimizerSpec::step(std::uint64_t index) const {
  const auto rate = static_cast<float>(schedule.at(index));
  return {index, rate, clip_value.value_or(UpdateRule().clip), 1 - rate * weight_decay};
}

OptimizerSpec read_optimizer(Section& section, const Registry& registry) {
  OptimizerSpec spec;
  section.by_type(registry.optimizers.types(), "adagrad", "The formula.",
                  [&](const std::string& type) {
                    spec.type = type;
                    spec.formula = registry.optimizers.at(type)(section);
                  });
  std::optional<float> rate;
  section.read("learning_rate", rate,
               "Left out: 0.05 for Adagrad, 0.2 for FTRL, 0.01 for SGD, else 0.001.", above_zero);
  spec.schedule.rate = rate.value_or(spec.formula->default_rate());
  section.section("schedule", "How the rate changes.",
                  [&](Section& schedule) { read_schedule(schedule, spec.schedule); });
  section.read("clip_value", spec.clip_value, "Bounds each element of a step's gradient.",
               above_zero);
  section.read("weight_decay", spec.weight_decay,
               "Each step first shrinks a weight by this times the rate; in a table, only the rows "
               "that it touches.",
               at_least(0));
  section.check(spec.type != "ftrl" || spec.weight_decay == 0, "weight_decay",
                "does nothing under FTRL, which rebuilds each weight; use `l2`");
  section.read("scale_with_replicas", spec.scale_with_replicas,
               "In sync mode, multiplies the rate by `train.replicas`.");
  return spec;
}

}  // namespace troupe
