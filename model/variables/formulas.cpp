// The built-in optimizers: their keys, slots and defaults. The arithmetic is in the kernels.

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_kernels.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"
#include "model/variables/optimizer.hpp"

namespace troupe {
namespace {

class KernelOptimizer : public Optimizer {
 public:
  KernelOptimizer(UpdateKind kind, float rate) : default_rate_(rate) { rule_.kind = kind; }

  std::vector<Slot> slots() const override { return slots_; }
  float default_rate() const override { return default_rate_; }

  bool update(const OptimizerStep& step, const DenseUpdate& update, std::size_t begin,
              std::size_t end) const override {
    return best_cpu_kernels().update_dense(rule(step), update, begin, end);
  }
  bool update_rows(const OptimizerStep& step, const RowUpdate& update) const override {
    return best_cpu_kernels().update_rows(rule(step), update);
  }

 protected:
  virtual UpdateRule rule(const OptimizerStep& step) const {
    UpdateRule now = rule_;
    now.rate = step.rate;
    now.clip = step.clip;
    now.retained = step.retained;
    return now;
  }

  void read_epsilon(Section& section) {
    rule_.epsilon = 1e-7F;
    section.read("epsilon", rule_.epsilon, "Keeps the divisor from zero.", at_least(0));
  }

  void read_accumulator(Section& section) {
    slots_.push_back({"accumulator", 0.1F});
    section.read("initial_accumulator", slots_.back().initial, "Where the sum of squares starts.",
                 at_least(0));
  }

  void read_momentum(Section& section) {
    section.read("momentum", rule_.momentum, "The part of the last move that is kept.", below_one);
  }

  UpdateRule rule_;
  std::vector<Slot> slots_;

 private:
  float default_rate_;
};

class Sgd final : public KernelOptimizer {
 public:
  explicit Sgd(Section& section) : KernelOptimizer(UpdateKind::sgd, 0.01F) {
    read_momentum(section);
    section.read("nesterov", rule_.nesterov, "Looks ahead along the momentum.");
    if (rule_.momentum == 0) return;
    rule_.kind = UpdateKind::momentum;
    slots_ = {{"momentum"}};
  }
};

class Adagrad final : public KernelOptimizer {
 public:
  explicit Adagrad(Section& section) : KernelOptimizer(UpdateKind::adagrad, 0.05F) {
    read_accumulator(section);
    read_epsilon(section);
  }
};

class Adam final : public KernelOptimizer {
 public:
  explicit Adam(Section& section) : KernelOptimizer(UpdateKind::adam, 0.001F) {
    rule_.momentum = 0.9F;
    rule_.decay = 0.999F;
    section.read("beta1", rule_.momentum, "The decay of the mean.", below_one);
    section.read("beta2", rule_.decay, "The decay of the mean square.", below_one);
    read_epsilon(section);
    slots_ = {{"v"}, {"m"}};
  }

  bool drifts() const override { return true; }

  /// Sums the idle steps' moves. The result is exact where epsilon is negligible or dominant, and
  /// with the default betas within 1e-5 of the move in between.
  Drift drift(const Schedule& schedule, std::uint64_t from, std::uint64_t to) const override {
    const double beta1 = rule_.momentum;
    const double beta2 = rule_.decay;
    double power1 = std::pow(beta1, from);
    double power2 = std::pow(beta2, from);
    double mean = 1;
    double square = 1;
    double travel = 0;
    double travel_over_root = 0;
    for (std::uint64_t index = from; index < to && mean > 1e-7 && square > 1e-30; ++index) {
      mean *= beta1;
      square *= beta2;
      power1 *= beta1;
      power2 *= beta2;
      const double move = schedule.at(index) * std::sqrt(1 - power2) / (1 - power1) * mean;
      travel += move;
      travel_over_root += move / std::sqrt(std::max(square, 1e-30));
    }
    return {static_cast<float>(std::pow(beta2, to - from)),
            static_cast<float>(std::pow(beta1, to - from)), static_cast<float>(travel),
            travel > 0 ? static_cast<float>(travel / travel_over_root) : 1.0F, rule_.epsilon};
  }

 private:
  UpdateRule rule(const OptimizerStep& step) const override {
    UpdateRule now = KernelOptimizer::rule(step);
    now.rate *= static_cast<float>(std::sqrt(1 - std::pow(now.decay, step.index + 1)) /
                                   (1 - std::pow(now.momentum, step.index + 1)));
    return now;
  }
};

class RmsProp final : public KernelOptimizer {
 public:
  explicit RmsProp(Section& section) : KernelOptimizer(UpdateKind::rmsprop, 0.001F) {
    rule_.decay = 0.9F;
    section.read("rho", rule_.decay, "The decay of the mean square.", below_one);
    read_momentum(section);
    section.read("centered", rule_.centered, "Divides by the deviation, not the root mean square.");
    read_epsilon(section);
    slots_ = {{"rms"}};
    if (rule_.centered) slots_.push_back({"mg"});
    if (rule_.momentum == 0) return;
    rule_.kind = UpdateKind::rmsprop_momentum;
    slots_.push_back({"momentum"});
  }

  bool drifts() const override { return rule_.kind == UpdateKind::rmsprop; }
  Drift drift(const Schedule& /*schedule*/, std::uint64_t from, std::uint64_t to) const override {
    const auto decay = static_cast<float>(std::pow(rule_.decay, to - from));
    return {decay, decay};
  }
};

class Ftrl final : public KernelOptimizer {
 public:
  explicit Ftrl(Section& section) : KernelOptimizer(UpdateKind::ftrl, 0.2F) {
    read_accumulator(section);
    slots_.push_back({"linear"});
    float power = -rule_.power;
    section.read("learning_rate_power", power, "How the rate falls with the sum of squares.",
                 {-1, 0});
    rule_.power = -power;
    section.read("l1", rule_.l1, "L1 regularization.", at_least(0));
    section.read("l2", rule_.l2, "L2 regularization.", at_least(0));
    section.read("l2_shrinkage", rule_.shrinkage, "L2 as a penalty on the gradient.", at_least(0));
    section.read("beta", beta_, "Smooths the rate of the first steps.", at_least(0));
  }

  /// FTRL rebuilds each weight from its linear term, so a term of zero would wipe the weight out.
  void adopt(const OptimizerStep& step, std::span<const float> weights, float* slots,
             std::size_t slot_stride) const override {
    const UpdateRule now = rule(step);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const float curvature = std::pow(slots[i], now.power) / now.rate + 2 * now.l2;
      const float w = weights[i];
      slots[slot_stride + i] = w == 0 ? 0 : -w * curvature - std::copysign(now.l1, w);
    }
  }

 private:
  UpdateRule rule(const OptimizerStep& step) const override {
    UpdateRule now = KernelOptimizer::rule(step);
    now.rate = std::max(now.rate, 1e-12F);  // It divides by the rate, which a schedule can end.
    now.l2 += beta_ / (2 * now.rate);
    return now;
  }

  float beta_ = 0;
};

class MovingAverage final : public KernelOptimizer {
 public:
  explicit MovingAverage(float momentum) : KernelOptimizer(UpdateKind::moving_average, 0) {
    rule_.momentum = momentum;
  }
};

}  // namespace

OptimizerSpec moving_average(float momentum) {
  return {"moving average", std::make_shared<MovingAverage>(momentum)};
}

void add_optimizers(Registry& registry) {
  registry.optimizers.add<Sgd>("sgd");
  registry.optimizers.add<Adagrad>("adagrad");
  registry.optimizers.add<Adam>("adam");
  registry.optimizers.add<RmsProp>("rmsprop");
  registry.optimizers.add<Ftrl>("ftrl");
}

}  // namespace troupe
