// The optimizer formulas of TensorFlow 2's Estimators. Built without fused multiply-add, so that a
// weight gets the same bits in a vector, in a tail and on any instruction set.

#include "kernels/cpu/isa/entry_points.hpp"

namespace troupe::TROUPE_ISA {
namespace {

/// The slots of one weight.
struct Slots {
  float* first;
  std::size_t stride;
  TROUPE_KERNEL float& operator[](std::size_t slot) const { return first[slot * stride]; }
};

struct Sgd {
  static constexpr bool has_slots = false;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots /*slots*/) {
    return w - rule.rate * g;
  }
};

template <bool nesterov>
struct Momentum {
  static constexpr bool has_slots = true;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots slots) {
    const float velocity = slots[0] = rule.momentum * slots[0] - rule.rate * g;
    return w + (nesterov ? rule.momentum * velocity - rule.rate * g : velocity);
  }
};

struct Adagrad {
  static constexpr bool has_slots = true;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots slots) {
    const float squares = slots[0] += g * g;
    return w - rule.rate * g / (sqrtf(squares) + rule.epsilon);
  }
};

struct Adam {
  static constexpr bool has_slots = true;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots slots) {
    const float square = slots[0] = rule.decay * slots[0] + (1.0F - rule.decay) * g * g;
    const float mean = slots[1] = rule.momentum * slots[1] + (1.0F - rule.momentum) * g;
    return w - rule.rate * mean / (sqrtf(square) + rule.epsilon);
  }
};

template <bool with_momentum, bool centered>
struct RmsProp {
  static constexpr bool has_slots = true;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots slots) {
    float spread = slots[0] = rule.decay * slots[0] + (1.0F - rule.decay) * g * g;
    if constexpr (centered) {
      const float mean = slots[1] = rule.decay * slots[1] + (1.0F - rule.decay) * g;
      spread = activate<Activation::relu>(spread - mean * mean);
    }
    if constexpr (with_momentum) {
      float& velocity = slots[centered ? 2 : 1];
      velocity = rule.momentum * velocity + rule.rate * g / sqrtf(spread + rule.epsilon);
      return w - velocity;
    }
    return w - rule.rate * g / (sqrtf(spread) + rule.epsilon);
  }
};

template <bool square_root>
struct Ftrl {
  static constexpr bool has_slots = true;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots slots) {
    const float before = square_root ? sqrtf(slots[0]) : powf(slots[0], rule.power);
    const float squares = slots[0] += g * g;
    const float after = square_root ? sqrtf(squares) : powf(squares, rule.power);
    const float z = slots[1] += g + 2.0F * rule.shrinkage * w - (after - before) / rule.rate * w;
    const float weight = (copysignf(rule.l1, z) - z) / (after / rule.rate + 2.0F * rule.l2);
    return fabsf(z) <= rule.l1 ? 0.0F : weight;
  }
};

struct MovingAverage {
  static constexpr bool has_slots = false;
  static TROUPE_KERNEL float step(const UpdateRule& rule, float w, float g, Slots /*slots*/) {
    return w - (1.0F - rule.momentum) * (w - g);
  }
};

template <class Visit>
TROUPE_KERNEL bool with_formula(const UpdateRule& rule, Visit visit) {
  switch (rule.kind) {
    case UpdateKind::sgd:
      break;
    case UpdateKind::momentum:
      return rule.nesterov ? visit(Momentum<true>{}) : visit(Momentum<false>{});
    case UpdateKind::adagrad:
      return visit(Adagrad{});
    case UpdateKind::adam:
      return visit(Adam{});
    case UpdateKind::rmsprop:
      return rule.centered ? visit(RmsProp<false, true>{}) : visit(RmsProp<false, false>{});
    case UpdateKind::rmsprop_momentum:
      return rule.centered ? visit(RmsProp<true, true>{}) : visit(RmsProp<true, false>{});
    case UpdateKind::moving_average:
      return visit(MovingAverage{});
    case UpdateKind::ftrl:
      return rule.power == 0.5F ? visit(Ftrl<true>{}) : visit(Ftrl<false>{});
  }
  return visit(Sgd{});
}

/// Returns nonzero if anything stopped being finite. The first slot is the one that can overflow.
template <class Formula>
TROUPE_KERNEL int update_run(const UpdateRule rule, const float* gradients, const float* weights,
                             float* updated, Slots slots, std::size_t count) {
  int broken = 0;
#pragma omp simd reduction(| : broken)
  for (std::size_t i = 0; i < count; ++i) {
    const float g = gradients[i];
    const float capped = g > rule.clip ? rule.clip : g;
    const float clipped = capped < -rule.clip ? -rule.clip : capped;
    const float w =
        Formula::step(rule, rule.retained * weights[i], clipped, {slots.first + i, slots.stride});
    updated[i] = w;
    float probe = g * 0.0F + w * 0.0F;
    if constexpr (Formula::has_slots) probe += slots.first[i] * 0.0F;
    broken |= static_cast<int>(probe != 0.0F);
  }
  return broken;
}

/// The scaled sum of a stretch of the gradients, in `scratch` unless there is nothing to add up.
TROUPE_KERNEL const float* combine(const DenseUpdate& update, std::size_t at, std::size_t count,
                                   float* __restrict scratch) {
  const ScaledGradient* parts = update.gradients.data();
  const std::size_t part_count = update.gradients.size();
  if (part_count == 1 && parts[0].scale == 1.0F) return parts[0].values + at;
  for (std::size_t i = 0; i < count; ++i) scratch[i] = parts[0].scale * parts[0].values[at + i];
  for (std::size_t p = 1; p < part_count; ++p) {
    for (std::size_t i = 0; i < count; ++i) scratch[i] += parts[p].scale * parts[p].values[at + i];
  }
  return scratch;
}

}  // namespace

bool update_dense(const UpdateRule& rule, const DenseUpdate& update, std::size_t begin,
                  std::size_t end) {
  return with_formula(rule, [&]<class Formula>(Formula) {
    constexpr std::size_t stretch = 512;
    alignas(64) float scratch[stretch];
    int broken = 0;
    for (std::size_t at = begin; at < end; at += stretch) {
      const std::size_t count = end - at < stretch ? end - at : stretch;
      float* slots = Formula::has_slots ? update.slots + at : update.updated + at;
      broken |= update_run<Formula>(rule, combine(update, at, count, scratch), update.weights + at,
                                    update.updated + at, {slots, update.slot_stride}, count);
    }
    return broken == 0;
  });
}

bool update_rows(const UpdateRule& rule, const RowUpdate& update) {
  return with_formula(rule, [&]<class Formula>(Formula) {
    float* const* rows = update.rows.data();
    const std::size_t count = update.rows.size();
    const std::size_t width = update.width;
    int broken = 0;
    for (std::size_t i = 0; i < count; ++i) {
      float* row = rows[i] + update.offset;
      const float* gradient = update.gradients + i * update.gradient_stride;
      const Slots slots{row + width, width};
      // The two usual widths get code with no loop around it.
      if (width == 1) {
        broken |= update_run<Formula>(rule, gradient, row, row, slots, 1);
      } else if (width == 16) {
        broken |= update_run<Formula>(rule, gradient, row, row, slots, 16);
      } else {
        broken |= update_run<Formula>(rule, gradient, row, row, slots, width);
      }
    }
    return broken == 0;
  });
}

}  // namespace troupe::TROUPE_ISA
