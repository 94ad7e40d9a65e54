#include "apps/run.hpp"

#include <cmath>

#include "actors/process.hpp"
#include "actors/sim/diagnosis.hpp"
#include "apps/signals.hpp"
#include "model/graph/devices.hpp"
#include "model/names.hpp"
#include "model/results/scorecard.hpp"

namespace troupe {
namespace {

const std::vector<std::string> transport_names{"auto", "tcp", "tls"};

ProcessOptions process_options(const Invocation& call, const std::string& own_address) {
  ProcessOptions options{.listen_address = call.text("listen"),
                         .metrics_address = call.text("metrics-port"),
                         .log = call.log()};
  options.transport = static_cast<Transport>(
      std::ranges::find(transport_names, call.text("transport", "auto")) - transport_names.begin());
  options.host.startup_timeout = from_seconds(call.number("startup-timeout", 600, 0.1, 1e8));
  options.host.threads = static_cast<int>(call.count("threads", 0, 1, 4096));
  options.host.devices = call.text("devices");
  options.host.extensions = call.program.extensions;
  options.host.on_status = [&terminal = call.terminal](const JobStatus& status) {
    terminal.show(status);
  };
  if (call.has("metrics-port") && options.metrics_address.find(':') == std::string::npos) {
    const std::string host =
        own_address.empty() ? "127.0.0.1" : own_address.substr(0, own_address.rfind(':'));
    options.metrics_address = fmt::format("{}:{}", host, call.count("metrics-port", 0, 1, 65535));
  }
  return options;
}

void name_the_bottleneck(Workspace& workspace, const Log& log) {
  const auto status = JobStatus::read(workspace.files(), workspace.job().model_dir);
  if (!status || status->examples_per_sec == 0) return;
  log(fmt::format("{} examples in all, at {:.0f} a second", status->examples,
                  status->examples_per_sec));
  try {
    if (const auto diagnosis = Diagnosis::of(*status)) log(diagnosis->describe(workspace));
  } catch (const std::exception& error) {
    log(fmt::format("the model is saved, but the bottleneck was not found: {}", error.what()));
  }
}

}  // namespace

std::vector<Flag> with_process_flags(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"devices", "LIST",
        "`cpu`; cards such as gpu:2,gpu:3; or a map such as gpu:1=gpu:0,gpu:2=gpu:0. Left out: the "
        "trainers of a host share its cards."},
       {"threads", "N", "For each trainer and ps. Left out: a fair share of the cores."},
       {"transport", "KIND",
        "Between processes of one host: shared memory, TCP, or TLS as between hosts.",
        transport_names},
       {"startup-timeout", "SECS", "How long to wait for a task that is missing. Left out: 600."},
       {"metrics-port", "[HOST:]PORT",
        "Serves /healthz, and on the chief /metrics for Prometheus."}});
  return with_job_flags(std::move(own));
}

void check_process_flags(const Invocation& call) { process_options(call, ""); }

int run_tasks(const Invocation& call, const Job& job, const Cluster& cluster,
              std::optional<TaskId> task, bool may_exit) {
  Process process(job, cluster, task, process_options(call, task ? cluster.address(*task) : ""));
  int exit_code = 0;
  {
    const StopSignals signals([&](int code) { process.interrupt(code); });
    exit_code = process.wait();
  }
  if (exit_code != 0 && may_exit) std::quick_exit(exit_code);
  if (exit_code == 0 && task.value_or(cluster.chief()) == cluster.chief())
    name_the_bottleneck(process.workspace(), call.log());
  return exit_code;
}

Result read_result(const Job& job) {
  const Workspace workspace(job, disk(), nullptr);
  Result result;
  workspace.checkpoints().use_newest([](std::string_view) {},
                                     [&](const Checkpoint& checkpoint) {
                                       result.global_step = checkpoint.manifest().step;
                                       result.examples = checkpoint.manifest().examples();
                                     });
  if (const auto status = JobStatus::read(disk(), job.model_dir))
    result.examples_per_sec = status->examples_per_sec;
  result.eval_sets = Scorecard::read(workspace).sets;
  if (!job.evaluation.sets.empty() && !result.eval_sets.empty())
    result.eval = result.eval_sets.at(job.evaluation.sets.front().name);
  return result;
}

std::string to_json(const std::map<std::string, double>& metrics) {
  std::vector<std::string> entries;
  entries.reserve(metrics.size());
  for (const auto& [name, value] : metrics)
    entries.push_back(json_string(name) + ": " +
                      (std::isfinite(value) ? fmt::format("{}", value) : "null"));
  return "{" + joined(entries, ", ") + "}";
}

}  // namespace troupe
