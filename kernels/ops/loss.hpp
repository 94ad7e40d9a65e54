#pragma once

#include "kernels/matrix.hpp"

namespace troupe::ops {

/// What every loss needs. Its `out` is the gradient of the batch loss by the logits.
struct LossTerms {
  Matrix logits;
  Matrix labels;  ///< Two columns: the label and the example's weight.
  float* losses;  ///< Each row's share of the batch loss.
  float scale;    ///< The head's weight over the rows of the whole batch.
  TROUPE_KERNEL float label(int r) const { return labels(r, 0); }
  TROUPE_KERNEL float share(int r) const { return labels(r, 1) * scale; }
};

struct SquaredLoss {
  Target out;
  LossTerms terms;
  TROUPE_KERNEL float element(int r, int /*c*/) const {
    const float error = terms.logits(r, 0) - terms.label(r);
    terms.losses[r] = terms.share(r) * error * error;
    return 2.0F * terms.share(r) * error;
  }
};

struct SigmoidLoss {
  Target out;
  LossTerms terms;
  TROUPE_KERNEL float element(int r, int /*c*/) const {
    const float x = terms.logits(r, 0);
    const float loss =
        activate<Activation::relu>(x) - x * terms.label(r) + log1pf(exp_negative(-fabsf(x)));
    terms.losses[r] = terms.share(r) * loss;
    return terms.share(r) * (sigmoid(x) - terms.label(r));
  }
};

struct SoftmaxLoss {
  Target out;
  LossTerms terms;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const float* x = terms.logits.row(r);
    const int classes = terms.logits.cols;
    const float label = terms.label(r);
    const float share = terms.share(r);
    // Comparing with the label, rather than indexing by it, keeps a wild label in bounds.
    const auto truth = [&](int c) { return static_cast<float>(c) == label ? 1.0F : 0.0F; };
    const float top = team.max(classes, [&](int c) { return x[c]; });
    const float total = team.sum(classes, [&](int c) { return exp_negative(x[c] - top); });
    const float chosen = team.sum(classes, [&](int c) { return truth(c) * (x[c] - top); });
    team.each(1, [&](int) { terms.losses[r] = share * (logf(total) - chosen); });
    team.each(classes, [&](int c) {
      out.store(r, c, share * (exp_negative(x[c] - top) / total - truth(c)));
    });
  }
};

}  // namespace troupe::ops
