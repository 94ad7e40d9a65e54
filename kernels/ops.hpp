#pragma once

// The operations that every device runs. Each is written once; a back end supplies only the loop or
// the grid around it. An operation has a Target `out`, and one of two functions:
//
//   element(r, c)  returns the value of out(r, c).
//   row(r, team)   writes row r. The team shares the work through `each`, `sum` and `max`; it is
//                  one thread on the CPU and a warp on a GPU. Every `each` gives an index to the
//                  same member, and `meet` lets all see what the others wrote.

#include <variant>

#include "kernels/ops/elementwise.hpp"
#include "kernels/ops/image.hpp"
#include "kernels/ops/interaction.hpp"
#include "kernels/ops/loss.hpp"
#include "kernels/ops/normalization.hpp"

namespace troupe::ops {

template <class Operation>
concept ElementOp = requires(const Operation& op) { op.element(0, 0); };

using Op =
    std::variant<Fill, Copy, Multiply, Activate<Activation::relu>, Activate<Activation::sigmoid>,
                 Activate<Activation::tanh>, ActivationGradient<Activation::relu>,
                 ActivationGradient<Activation::sigmoid>, ActivationGradient<Activation::tanh>,
                 Gelu, GeluGradient, Dropout, FactorizationMachine, FactorizationMachineGradient,
                 DotInteraction, DotInteractionGradient, SquaredLoss, SigmoidLoss, SoftmaxLoss,
                 Patches, PatchesGradient, MaxPool, AveragePool, PoolGradient, SquaredDeviation,
                 BatchNorm, TimesStandardized, BatchNormGradient, LayerNorm, LayerNormGradient>;

/// Activate or ActivationGradient for an activation, other than none, known only at run time.
template <template <Activation> class Operation, class... Members>
Op for_activation(Activation kind, const Members&... members) {
  if (kind == Activation::sigmoid) return Operation<Activation::sigmoid>{members...};
  if (kind == Activation::tanh) return Operation<Activation::tanh>{members...};
  return Operation<Activation::relu>{members...};
}

}  // namespace troupe::ops
