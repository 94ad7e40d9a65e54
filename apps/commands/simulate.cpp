#include <iostream>

#include "actors/sim/forecast.hpp"
#include "actors/sim/trial.hpp"
#include "apps/job_inputs.hpp"
#include "apps/output_file.hpp"
#include "apps/run.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

Costs machines(const Invocation& call) {
  Costs costs = call.has("one-host") ? Costs::of_one_host(available_cores()) : Costs();
  costs.latency_seconds = call.number("latency-us", costs.latency_seconds * 1e6, 0, 1e6) / 1e6;
  costs.bytes_per_second =
      call.number("gbits", costs.bytes_per_second * 8 / 1e9, 0.001, 1e6) * 1e9 / 8;
  return costs;
}

int predict(const Invocation& call, Workspace& workspace, const SimulationOptions& options) {
  const BatchCost cost = BatchCost::measure(workspace);
  call.terminal.log(fmt::format(
      "on one core a batch takes {:.3g} ms of input, {:.3g} ms of compute and {:.3g} ms of the ps",
      cost.input * 1e3, cost.compute * 1e3, cost.ps * 1e3));
  const double rate = forecast(
      workspace, {options.cluster.trainers, options.cluster.ps, cost, options.costs}, options.seed);
  std::cout << to_json({{"workers", options.cluster.trainers},
                        {"ps", options.cluster.ps},
                        {"examples_per_sec", std::round(rate)}})
            << '\n';
  return 0;
}

std::optional<OutputFile> trace_file(const Invocation& call, const Job& job) {
  if (!call.has("trace")) return std::nullopt;
  const std::string path = call.require("trace");
  require_not_an_input("--trace", path, job, call.operand);
  return OutputFile("--trace", path);
}

int simulate(const Invocation& call) {
  Workspace workspace(call.job(), disk(), call.log());
  SimulationOptions options{
      {call.count("workers", 2, 1, 10'000), call.count("ps", 1, 0, 1000), call.has("evaluator")},
      call.count("seed", 1, 0, std::uint64_t{1} << 53U),
      call.program.extensions,
      machines(call),
      call.has("trace")};
  if (call.has("predict")) return predict(call, workspace, options);
  const std::size_t seeds = call.count("seeds", 1, 1, 100'000'000);
  const int faults = static_cast<int>(call.count("faults", 0, 0, 1000));
  const std::optional<OutputFile> trace = trace_file(call, workspace.job());
  Trials trials(workspace.job(), options);
  for (std::uint64_t seed = options.seed; seed < options.seed + seeds; ++seed) {
    const Trials::Trial trial = trials.run(seed, faults);
    const Simulation::Outcome& outcome = trial.outcome;
    const bool is_shown = seeds == 1 || !outcome.problem.empty();
    if (is_shown) std::cerr << outcome.log;
    if (is_shown && trace) {
      std::cout.flush();  // The timeline may go to standard output too.
      trace->write([&](WriteFile& file) { file.append(trial.timeline); });
    }
    std::cout
        << fmt::format(
               R"({{"seed": {}, "global_step": {}, "examples": {}, "seconds": {:.4f}, "faults": {}, "trace": "{:016x}"}})",
               seed, outcome.status.step, outcome.status.examples, outcome.seconds,
               outcome.faults.size(), outcome.trace)
        << '\n';
    if (!outcome.problem.empty()) throw Failure("with --seed {}, {}", seed, outcome.problem);
  }
  return 0;
}

}  // namespace

Command simulate_command() {
  return {
      "simulate",
      "JOB",
      "Runs a cluster on virtual time, with faults, or predicts its speed.",
      "The real actors run in one thread, and model_dir stays in memory. One seed gives one run.",
      with_job_flags(
          {{"workers", "N", "Trainers, the chief's among them. Left out: 2."},
           {"ps", "M", "Parameter servers. Left out: 1."},
           {"evaluator", "", "Adds an evaluator task."},
           {"seed", "S", "Decides delays and faults. Left out: 1."},
           {"faults", "N", "Injects so many, and checks the result against a run with none."},
           {"seeds", "N", "Tries so many seeds, and stops at the first that fails."},
           {"trace", "FILE", "Writes a timeline for Perfetto."},
           {"predict", "",
            "Measures a batch on one core, and predicts the cluster's examples/s from that."},
           {"gbits", "N", "Each task's bandwidth. Left out: 10."},
           {"latency-us", "N", "One way. Left out: 50."},
           {"one-host", "", "All tasks share this machine's cores and memory."}}),
      simulate};
}

}  // namespace troupe
