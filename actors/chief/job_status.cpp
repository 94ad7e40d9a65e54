#include "actors/chief/job_status.hpp"

#include <nlohmann/json.hpp>

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerStatus, name, present, batches, input, compute, on_ps, on_others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PsStatus, name, present, busy_seconds, bytes_held, bytes_moved, staleness)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobStatus, run, unix_time, state, reason, exit_code, chief_address, sync, step,
                                   examples, training_seconds, examples_per_sec, loss, progress, workers, ps)

std::optional<JobStatus> JobStatus::read(Files& files, const std::string& model_dir) {
  try {
    const auto text = files.read_all(model_dir + "/status.json");
    return text ? std::optional(nlohmann::json::parse(*text).get<JobStatus>()) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void JobStatus::write(Files& files, const std::string& model_dir) const {
  files.replace(model_dir + "/status.json", to_json(), false);
}

std::string JobStatus::to_json() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

FailureWatch::FailureWatch(Files& files, std::string model_dir) : files_(files), model_dir_(std::move(model_dir)) {
  if (const auto& status = poll(); status && has_failed()) failed_before_ = status->run;
}

const std::optional<JobStatus>& FailureWatch::poll() { return status_ = JobStatus::read(files_, model_dir_); }

}  // namespace troupe
