#pragma once

#include <string>

#include "model/job/job.hpp"

namespace troupe {

/// Throws an InputError, which names `flag`, if `path` is a file that the job needs, under any
/// name: the job file, its data, a vocabulary, its warm start, or its state in model_dir.
void require_not_an_input(const std::string& flag, const std::string& path, const Job& job,
                          const std::string& job_file);

}  // namespace troupe
