#pragma once

#include "model/error.hpp"
#include "model/features/encoding.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What a warm start knows about how its source saw the data.
struct EarlierEncoding {
  std::optional<Encoding> encoding;  ///< Of a Troupe checkpoint; its scaling is kept.
  bool is_unscaled = false;          ///< TensorFlow scales nothing unless told to.
};

/// Completes what the job says of its features and labels. It reads the training data once at
/// most, and not at all if the job gives everything. `arrays` is that data, if it is arrays.
Encoding infer_encoding(const Job& job, const Arrays* arrays, const EarlierEncoding& earlier,
                        const Log& log);

}  // namespace troupe
