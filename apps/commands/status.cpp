#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <thread>

#include "actors/sim/diagnosis.hpp"
#include "apps/command.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// A chief writes its status each second.
constexpr double stale_seconds = 10;

double age_of(const JobStatus& status) {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch()) - status.unix_time;
}

std::string status_text(const JobStatus& status) {
  std::string text = fmt::format("{}{}{}\n{}\n", status.state, status.reason.empty() ? "" : ": ",
                                 status.reason, progress_text(status));
  if (!status.is_over() && age_of(status) > stale_seconds)
    text += fmt::format("the chief has been silent for {:.0f} s\n", age_of(status));
  const auto percent = [](double part, double whole) {
    return whole > 0 ? fmt::format("{:.0f}%", 100 * part / whole) : "-";
  };
  const auto name = [](const auto& task) { return task.name + (task.present ? "" : " (absent)"); };
  std::vector<std::vector<std::string>> workers{
      {"trainer", "batches", "input", "compute", "on ps", "on others"}};
  for (const WorkerStatus& worker : status.workers) {
    auto& row = workers.emplace_back(std::vector{name(worker), std::to_string(worker.batches)});
    for (const double seconds : {worker.input, worker.compute, worker.on_ps, worker.on_others})
      row.push_back(percent(seconds, worker.total()));
  }
  std::vector<std::vector<std::string>> servers{{"ps", "load", "holds", "moved", "staleness"}};
  for (const PsStatus& server : status.ps) {
    servers.push_back({name(server), percent(status.load_of(server), 1),
                       bytes_text(static_cast<double>(server.bytes_held)),
                       bytes_text(static_cast<double>(server.bytes_moved)),
                       fmt::format("{:.2f}", server.staleness)});
  }
  text += "\n" + table_text(workers) + "\n" + table_text(servers);
  if (const auto diagnosis = Diagnosis::of(status))
    text += fmt::format("\nThe bottleneck is {}. {}.\n", diagnosis->finding, diagnosis->remedy);
  return text;
}

int show_status(const Invocation& call) {
  const bool names_folder = std::filesystem::is_directory(call.operand) ||
                            (call.operand.empty() && call.has("model-dir"));
  const std::string model_dir =
      names_folder ? call.text("model-dir", call.operand) : call.job().model_dir;
  const bool is_live = isatty(STDOUT_FILENO) != 0 && !call.has("once") && !call.has("json");
  while (true) {
    const auto status = JobStatus::read(disk(), model_dir);
    if (!status) throw InputError("no job has run in {}; give its --model-dir", model_dir);
    std::cout << (is_live ? "\033[H\033[J" : "")
              << (call.has("json") ? status->to_json() + "\n" : status_text(*status)) << std::flush;
    if (!is_live || status->is_over()) return 0;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace

Command status_command() {
  return {
      "status",
      "JOB",
      "Shows where the time of a running job goes.",
      "JOB may be its model_dir. On a terminal the table stays up to date until the job ends.",
      with_job_flags({{"once", "", "Prints it once."}, {"json", "", "Prints it once, as JSON."}}),
      show_status};
}

}  // namespace troupe
