#pragma once

#include "model/error.hpp"
#include "model/features/encoding.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What a warm start knows about how its source saw the data.
struct EarlierEncoding {
  std::optional<Encoding> encoding;  ///< Of a Troupe checkpoint or export.
  /// TensorFlow scales nothing unless told to, and takes text as it is written.
  bool is_from_tensorflow = false;
};

/// The training data, which is only asked for if it is needed.
struct InferenceInput {
  const Arrays* arrays = nullptr;
  std::function<std::vector<std::string>()> paths;  ///< If it is not arrays.
};

/// Completes what the job says of its columns, features and labels. That takes one pass over the
/// training data, or only a look at its start if the job gives all scales, values and classes.
Encoding infer_encoding(const Job& job, const InferenceInput& input, const EarlierEncoding& earlier,
                        const Log& log);

/// For a model that goes on with other data: appends that data's new values to the vocabularies
/// that were measured, rather than listed, and widens the limits of numbers. All else stays.
Encoding extend_encoding(const Job& job, Encoding encoding, const std::vector<std::string>& paths,
                         const Log& log);

}  // namespace troupe
