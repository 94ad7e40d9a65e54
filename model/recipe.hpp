#pragma once

#include "model/features/encoding.hpp"
#include "model/input/training_input.hpp"

namespace troupe {

/// All that a job leaves open and its chief settles. The chief sends it to every task, and
/// checkpoints keep it, so a job goes on with the defaults that it began with.
struct Recipe {
  Encoding encoding;
  /// The keys `optimizer`, `embedding_optimizer` and `wide_optimizer` as YAML, for a job that
  /// leaves them out.
  std::string default_optimizers;
  TrainingInput input;

  static Recipe from_json(const std::string& text);
  std::string to_json() const;
};

}  // namespace troupe
