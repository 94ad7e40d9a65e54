#include "actors/chief/job_status.hpp"

#include <nlohmann/json.hpp>

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerStatus, name, present, batches, input, compute, on_ps,
                                   on_others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PsStatus, name, present, busy_seconds, bytes_held, bytes_moved,
                                   staleness)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobStatus, run, job, replicas, first_step_time, unix_time, state,
                                   reason, exit_code, chief_address, sync, step, examples,
                                   training_seconds, examples_per_sec, loss, progress, workers, ps)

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

double JobStatus::load_of(const PsStatus& server) const {
  return training_seconds > 0 ? std::min(1.0, server.busy_seconds / training_seconds) : 0;
}

std::vector<Gauge> JobStatus::task_gauges() const {
  std::vector<Gauge> gauges;
  for (const WorkerStatus& worker : workers) {
    const double total = std::max(worker.total(), 1e-9);
    gauges.insert(gauges.end(),
                  {{"worker_input_share", worker.name, worker.input / total},
                   {"worker_compute_share", worker.name, worker.compute / total},
                   {"worker_waiting_on_ps_share", worker.name, worker.on_ps / total},
                   {"worker_waiting_on_others_share", worker.name, worker.on_others / total}});
  }
  for (const PsStatus& server : ps) {
    gauges.insert(gauges.end(),
                  {{"ps_load", server.name, load_of(server)},
                   {"ps_bytes_held", server.name, static_cast<double>(server.bytes_held)},
                   {"ps_bytes_moved", server.name, static_cast<double>(server.bytes_moved)},
                   {"ps_staleness", server.name, server.staleness}});
  }
  return gauges;
}

FailureWatch::FailureWatch(Files& files, std::string model_dir)
    : files_(files), model_dir_(std::move(model_dir)) {
  if (const auto& status = poll(); status && has_failed()) failed_before_ = status->run;
}

const std::optional<JobStatus>& FailureWatch::poll() {
  return status_ = JobStatus::read(files_, model_dir_);
}

}  // namespace troupe
