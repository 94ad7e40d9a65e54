#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/update.hpp"
#include "model/variables/schedule.hpp"

namespace troupe {

struct Registry;

/// State that an optimizer keeps beside each weight.
struct Slot {
  std::string name;  ///< Keras's, so that a warm start finds it.
  float initial = 0;
};

struct OptimizerStep {
  std::uint64_t index;  ///< Updates made before this one.
  float rate;
  float clip;
  float retained;
};

/// What the steps that did not touch a table row do to it, all at once:
/// w -= travel * slot1 / (sqrt(slot0) * root_decay + epsilon); then the slots decay.
struct Drift {
  float first_decay = 1;
  float second_decay = 1;
  float travel = 0;
  float root_decay = 1;
  float epsilon = 0;
};

/// A formula for updating weights. It has no state, and runs on several threads at once.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual std::vector<Slot> slots() const = 0;
  virtual float default_rate() const { return 0.001F; }

  /// Updates weights [begin, end). Returns false if anything stopped being finite.
  virtual bool update(const OptimizerStep& step, const DenseUpdate& update, std::size_t begin,
                      std::size_t end) const = 0;
  virtual bool update_rows(const OptimizerStep& step, const RowUpdate& rows) const;

  /// Sets the fresh slots of weights that a warm start brought without any.
  virtual void adopt(const OptimizerStep& /*step*/, std::span<const float> /*weights*/,
                     float* /*slots*/, std::size_t /*slot_stride*/) const {}

  /// Whether rows change in steps that do not touch them. They catch up when next used, so that a
  /// step's cost does not depend on the table's size.
  virtual bool drifts() const { return false; }
  /// For the updates with index [from, to).
  virtual Drift drift(const Schedule& /*schedule*/, std::uint64_t /*from*/,
                      std::uint64_t /*to*/) const {
    return {};
  }
};

/// The easy way to a new optimizer: say what happens to one weight.
class ElementOptimizer : public Optimizer {
 public:
  /// Returns the new weight, and changes its slots in place.
  virtual float step(float weight, float gradient, float rate, std::span<float> slots) const = 0;

  bool update(const OptimizerStep& step, const DenseUpdate& update, std::size_t begin,
              std::size_t end) const final;
};

struct OptimizerSpec {
  std::string type;
  std::shared_ptr<const Optimizer> formula;
  Schedule schedule;
  std::optional<float> clip_value;
  float weight_decay = 0;
  bool scale_with_replicas = false;

  OptimizerStep step(std::uint64_t index) const;
};

OptimizerSpec read_optimizer(Section& section, const Registry& registry);
/// For statistics such as batch norm's, whose "gradient" is the batch's own value.
OptimizerSpec moving_average(float momentum);

}  // namespace troupe
