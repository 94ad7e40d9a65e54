#include "actors/sim/forecast.hpp"

#include <ctime>

#include "model/graph/placement.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

/// The job without an end, and with nothing but its steps.
Job endless(const Job& job) {
  Job bare = job;
  bare.train.epochs.reset();
  bare.train.max_steps = INT64_MAX;
  bare.data.shuffle = false;
  bare.data.validation_share.reset();
  bare.checkpoint = {.every_steps = INT64_MAX};
  bare.evaluation = {};
  bare.warm_start.reset();
  bare.model.strict_placement = false;
  return bare;
}

/// Runs until so many batches have been read since the start, and returns the rows.
double run_to(Simulation& simulation, double batches) {
  const double rows = batches * simulation.workspace().job().train.batch_size;
  const auto outcome =
      simulation.run([&] { return simulation.efforts()[Effort::input_rows] >= rows; });
  if (!outcome.problem.empty())
    throw Failure("the simulated job failed: {}\n{}", outcome.problem, outcome.log);
  return simulation.efforts()[Effort::input_rows];
}

/// The processor time of this process's other threads.
double background_seconds() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  };
  return read(CLOCK_PROCESS_CPUTIME_ID) - read(CLOCK_THREAD_CPUTIME_ID);
}

/// Scales the default costs so that a batch takes what was measured.
Efforts rates_for(Workspace& workspace, const BatchCost& cost) {
  const Job& job = workspace.job();
  Simulation lone(endless(job), {.skips_arithmetic = true, .lender = &workspace});
  const double rows = run_to(lone, 3);
  const Efforts before = lone.efforts();
  const double batches = (run_to(lone, 11) - rows) / job.train.batch_size;
  Efforts rates = Costs().seconds_per;
  const auto scale = [&](double seconds, std::initializer_list<Effort> kinds) {
    double nominal = 0;
    for (const Effort kind : kinds)
      nominal += (lone.efforts()[kind] - before[kind]) / batches * rates[kind];
    for (const Effort kind : kinds) rates[kind] *= nominal > 0 ? seconds / nominal : 0;
  };
  scale(cost.input, {Effort::input_rows});
  scale(cost.compute, {Effort::flops});
  scale(cost.ps, {Effort::updated_floats, Effort::table_rows});
  return rates;
}

}  // namespace

BatchCost BatchCost::of(const JobStatus& status) {
  std::vector<BatchCost> costs;
  double batches = 0;
  for (const WorkerStatus& worker : status.workers) {
    const auto own = static_cast<double>(worker.batches);
    if (own > 0) costs.push_back({worker.input / own, worker.compute / own});
    batches += own;
  }
  if (costs.empty()) return {};
  std::ranges::sort(costs, {}, [](const BatchCost& cost) { return cost.input + cost.compute; });
  BatchCost usual = costs[(costs.size() - 1) / 2];
  for (const PsStatus& server : status.ps) usual.ps += server.busy_seconds / batches;
  return usual;
}

BatchCost BatchCost::measure(Workspace& workspace) {
  Job job = endless(workspace.job());
  job.data.shuffle = workspace.job().data.shuffle;
  // What the network costs is added by the forecast.
  const Costs alone{.bytes_per_second = 1e12,
                    .seconds_per_message = 0,
                    .seconds_per_byte = 0,
                    .uses_stopwatch = true};
  Simulation simulation(std::move(job), {.cluster = {1, 1}, .costs = alone, .lender = &workspace});
  // The ps reports each second; stopping just after a report keeps its figure and the trainer's
  // alike.
  Simulation::Outcome outcome;
  const double background_before = background_seconds();
  for (double busy = 0;;) {
    const Duration until = simulation.elapsed() + std::chrono::milliseconds(50);
    outcome = simulation.run([&] { return simulation.elapsed() >= until; });
    if (!outcome.problem.empty())
      throw Failure("the simulated job failed: {}\n{}", outcome.problem, outcome.log);
    const JobStatus& status = outcome.status;
    const bool is_fresh = !status.ps.empty() && std::exchange(busy, status.ps[0].busy_seconds) !=
                                                    status.ps[0].busy_seconds;
    if (!is_fresh || status.training_seconds <= 1.5 || status.workers[0].batches < 3) continue;
    // Streamed files are decoded beside the steps, and that needs a core too.
    BatchCost cost = of(status);
    if (!workspace.training_data().is_resident())
      cost.input += (background_seconds() - background_before) /
                    static_cast<double>(status.workers[0].batches);
    return cost;
  }
}

double forecast(Workspace& workspace, const Scenario& scenario, std::uint64_t seed) {
  SimulationOptions options{.cluster = {scenario.trainers, scenario.ps},
                            .seed = seed,
                            .costs = scenario.machines,
                            .skips_arithmetic = true,
                            .lender = &workspace};
  options.costs.seconds_per = rates_for(workspace, scenario.cost);
  Simulation simulation(endless(workspace.job()), options);
  if (scenario.straggler > 1 && scenario.trainers > 1)
    simulation.slow_down({"worker", static_cast<std::uint32_t>(scenario.trainers - 2)},
                         scenario.straggler);

  const Job& job = workspace.job();
  const std::size_t crews = scenario.trainers / group_size(job, scenario.trainers);
  const std::size_t lanes = job.train.replicas.value_or(crews);
  const auto round = static_cast<double>(std::max(crews, lanes));
  const double warm_up = std::max(4.0, std::ceil(40 / round)) * round;
  const double rows_before = run_to(simulation, warm_up);
  const Duration before = simulation.elapsed();
  const double rows =
      run_to(simulation, warm_up + std::max(6.0, std::ceil(200 / round)) * round) - rows_before;
  // What backups compute is not trained twice.
  return rows * static_cast<double>(lanes) / round / to_seconds(simulation.elapsed() - before);
}

}  // namespace troupe
