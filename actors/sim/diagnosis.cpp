#include "actors/sim/diagnosis.hpp"

#include "model/workspace.hpp"

namespace troupe {
namespace {

constexpr double least_seconds = 1;
constexpr double straggler_ratio = 1.5;
constexpr double notable_share = 0.35;
/// Beyond this, simulating would keep the chief for more than a moment.
constexpr std::size_t most_simulated_connections = 2000;

double seconds_per_batch(const WorkerStatus& worker) {
  return worker.batches == 0
             ? 0
             : (worker.input + worker.compute) / static_cast<double>(worker.batches);
}

}  // namespace

std::optional<Diagnosis> Diagnosis::of(const JobStatus& status) {
  WorkerStatus all;
  for (const WorkerStatus& worker : status.workers) {
    all = {"",
           true,
           all.batches + worker.batches,
           all.input + worker.input,
           all.compute + worker.compute,
           all.on_ps + worker.on_ps,
           all.on_others + worker.on_others};
  }
  if (status.training_seconds < least_seconds || all.batches == 0) return std::nullopt;
  Diagnosis found;
  Scenario& run = found.as_run = {status.workers.size(), status.ps.size(), BatchCost::of(status),
                                  Costs::of_one_host(0)};
  Scenario& better = found.remedied = run;
  const WorkerStatus& slowest = *std::ranges::max_element(status.workers, {}, seconds_per_batch);
  const double slowness = seconds_per_batch(slowest) / (run.cost.input + run.cost.compute);
  const double load =
      status.load_of(*std::ranges::max_element(status.ps, {}, &PsStatus::busy_seconds));
  const double wait = all.on_ps / static_cast<double>(all.batches);
  const auto percent = [&](double seconds) { return 100 * seconds / all.total(); };

  if (slowness > straggler_ratio) {
    found.bottleneck = Bottleneck::straggler;
    found.finding =
        fmt::format("one slow worker: {} takes {:.1f} times as long for a batch as the others",
                    slowest.name, slowness);
    found.remedy = status.sync ? "Replace it, or add a worker beyond `train.replicas` as a backup"
                               : "Replace it";
    run.straggler = slowness;
  } else if (all.input > notable_share * all.total() && all.input >= all.on_ps) {
    found.bottleneck = Bottleneck::input;
    found.finding =
        fmt::format("input: trainers spend {:.0f}% of their time on reading and encoding it",
                    percent(all.input));
    found.remedy = "Halve that, with more cores, fewer columns or files that are not compressed";
    better.cost.input /= 2;
  } else if (all.on_ps > notable_share * all.total()) {
    // A wait that the ps' own work explains little of was spent on the way there and back.
    const double service = run.cost.ps / static_cast<double>(run.ps);
    const bool is_ps = load > 0.6 || service > wait / 2;
    found.bottleneck = is_ps ? Bottleneck::ps : Bottleneck::network;
    found.finding = fmt::format(
        "{}: trainers wait {:.0f}% of their time for ps that are busy {:.0f}% of theirs",
        is_ps ? "the ps" : "the way to the ps", percent(all.on_ps), 100 * load);
    found.remedy = is_ps ? fmt::format("Use {} ps, each with cores of its own", 2 * run.ps)
                         : "Halve the trips' cost, with twice the `train.batch_size`, "
                           "`train.bf16_on_wire`, or cores for the ps";
    better.ps *= is_ps ? 2 : 1;
    if (!is_ps)
      better.machines.latency_seconds = (run.machines.latency_seconds = (wait - service) / 2) / 2;
  } else {
    found.finding = fmt::format("compute, at {:.0f}% of the trainers' time; there are enough ps",
                                percent(all.compute));
    found.remedy =
        fmt::format("Use {} trainers, each with cores or a GPU of its own", 2 * run.trainers);
    better.trainers *= 2;
  }
  return found;
}

std::string Diagnosis::describe(Workspace& workspace) const {
  std::string line = fmt::format("the bottleneck was {}. {}", finding, remedy);
  if (remedied.trainers * remedied.ps > most_simulated_connections)
    return line + "; `troupe simulate --predict` gives the gain";
  return line + fmt::format(": the simulator predicts {:.2f} times the speed",
                            forecast(workspace, remedied) / forecast(workspace, as_run));
}

}  // namespace troupe
