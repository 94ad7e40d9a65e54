#pragma once

#include "model/checkpoint/manifest.hpp"
#include "model/features/encoding.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// How a job's training data stands to the data of its checkpoint.
struct ResumedInput {
  /// That of the checkpoint, with today's paths; nothing if the data is no longer the same.
  std::optional<TrainingInput> input;
  /// What has changed, or with an `input`, the files that came too late to be part of it.
  std::string change;

  /// `encoding` is the checkpoint's. A chief that `takes_over` a running job keeps to its files.
  static ResumedInput find(const Job& job, const Manifest& manifest, const Encoding& encoding,
                           bool takes_over);
};

/// Whether the job's files look like those of the checkpoint, without reading them whole.
bool has_same_files(const Job& job, const Manifest& manifest);

}  // namespace troupe
