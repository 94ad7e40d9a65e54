#pragma once

// Running tasks in this process, as `train`, `node` and the C++ API all do.

#include "actors/cluster/cluster.hpp"
#include "apps/command.hpp"
#include "apps/troupe/program.hpp"

namespace troupe {

/// The flags of a process that runs tasks, after a command's own.
std::vector<Flag> with_process_flags(std::vector<Flag> own);
/// Throws an InputError if one of them is wrong.
void check_process_flags(const Invocation& call);

/// Runs one task, or with none all of them, and returns the exit code. Where the process
/// `may_exit`, one that was interrupted or failed does so at once, rather than wait for work that
/// is now useless.
int run_tasks(const Invocation& call, const Job& job, const Cluster& cluster,
              std::optional<TaskId> task, bool may_exit);

/// What model_dir holds of a job that has ended.
Result read_result(const Job& job);
std::string to_json(const std::map<std::string, double>& metrics);

}  // namespace troupe
