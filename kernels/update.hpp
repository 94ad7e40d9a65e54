#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

namespace troupe {

enum class UpdateKind : std::uint8_t {
  sgd,
  momentum,
  adagrad,
  adam,
  rmsprop,
  rmsprop_momentum,
  ftrl,
  moving_average,  ///< For statistics: the "gradient" is the value to move towards.
};

/// The numbers of one optimizer step. Each kind reads only its own.
struct UpdateRule {
  UpdateKind kind = UpdateKind::sgd;
  float rate = 0;      ///< For Adam, with the step's bias correction in it.
  float momentum = 0;  ///< Also Adam's beta 1.
  float decay = 0;     ///< RMSProp's rho and Adam's beta 2.
  float epsilon = 0;
  bool nesterov = false;
  bool centered = false;
  float l1 = 0;
  float l2 = 0;  ///< With FTRL's beta folded in.
  float shrinkage = 0;
  float power = 0.5F;
  float clip = std::numeric_limits<float>::infinity();  ///< Bounds each gradient element.
  float retained = 1;  ///< Weight decay: the part of each weight that is kept before the step.
};

struct ScaledGradient {
  const float* values;
  float scale;
};

/// Updates `count` weights by the sum of the gradients, taken in order. Slot s of weight i is at
/// slots[s * slot_stride + i]. `updated` may be `weights`.
struct DenseUpdate {
  std::span<const ScaledGradient> gradients;
  const float* weights;
  float* updated;
  float* slots;
  std::size_t slot_stride;
};

/// Updates scattered rows. At `offset` each has `width` weights, followed by their slots.
struct RowUpdate {
  std::span<float* const> rows;
  std::size_t offset;
  std::size_t width;
  const float* gradients;
  std::size_t gradient_stride;
};

}  // namespace troupe
