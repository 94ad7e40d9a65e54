#include "actors/process.hpp"

#include "actors/net/metrics_server.hpp"
#include "actors/tasks.hpp"

namespace troupe {

Process::Process(Job job, Cluster cluster, std::optional<TaskId> task, ProcessOptions options)
    : cluster_(std::move(cluster)),
      workspace_(std::move(job), disk(), options.log),
      pool_(task && options.transport == Transport::automatic) {
  // A task that is the whole cluster has nobody to talk to.
  const bool listens = task && task->role != Role::evaluator &&
                       (cluster_.is_partial ||
                        cluster_.addresses.size() > 1 + cluster_.tasks(Role::evaluator).size());
  options.host.names_tasks = task && (listens || task->role == Role::evaluator);
  try {
    if (listens) {
      const Job& own = workspace_.job();
      options.host.address = cluster_.address(*task);
      link_ = make_network_link(
          platform_, pool_,
          {*task, own.fingerprint, Credentials(disk(), own.model_dir), own.model_dir},
          {options.listen_address.empty() ? options.host.address : options.listen_address,
           options.transport, from_seconds(own.train.task_timeout_secs),
           options.host.startup_timeout},
          options.log);
    }
    if (!options.metrics_address.empty()) serve_status(options.metrics_address, options.host);
    host_.emplace(Host::Parts{make_actor_system(), platform_, link_.get(), pool_, workspace_,
                              cluster_, std::move(options.host), options.log,
                              [this](int code) { end(code); }});
    if (task) add_task(*host_, *task);
    for (const auto& entry : cluster_.addresses) {
      if (!task) add_task(*host_, entry.first);
    }
    host_->start();
  } catch (...) {
    platform_.stop();
    throw;
  }
}

void Process::end(int exit_code) {
  const std::lock_guard lock(mutex_);
  exit_code_ = exit_code;
  ended_.notify_all();
}

int Process::wait() {
  // Under ThreadSanitizer a thread that waits for a future handles no signals.
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return exit_code_.has_value(); });
  return *exit_code_;
}

void Process::serve_status(const std::string& address, HostOptions& host) {
  Loop& loop = platform_.executor("metrics");
  const auto latest = std::make_shared<std::optional<JobStatus>>();
  serve_metrics(loop, address, [latest] { return *latest ? prometheus_text(**latest) : ""; });
  host.on_status = [&loop, latest, next = std::move(host.on_status)](const JobStatus& status) {
    loop.post([latest, status] { *latest = status; });
    if (next) next(status);
  };
}

}  // namespace troupe
