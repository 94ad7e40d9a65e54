#include "actors/sim/trial.hpp"

namespace troupe {

Trials::Trial Trials::finish(Simulation& simulation) {
  Trial trial{simulation.run(), {}, simulation.timeline()};
  if (trial.outcome.problem.empty()) trial.variables = simulation.variables();
  return trial;
}

Trials::Trial Trials::run(std::uint64_t seed, int faults) {
  if (!calm_simulation_) {
    // The same for any first seed, so that a seed alone brings its faults back.
    SimulationOptions options = options_;
    options.seed = faults == 0 ? seed : 0;
    calm_simulation_ = std::make_unique<Simulation>(job_, options);
    calm_ = finish(*calm_simulation_);
    if (faults == 0) return calm_;
  }
  if (!calm_.outcome.problem.empty()) return calm_;
  SimulationOptions options = options_;
  options.seed = seed;
  options.lender = &calm_simulation_->workspace();
  Simulation simulation(job_, std::move(options));
  simulation.add_random_faults(faults, calm_.outcome.messages);
  Trial trial = finish(simulation);
  if (trial.outcome.problem.empty()) trial.outcome.problem = broken_promise(trial);
  return trial;
}

std::string Trials::broken_promise(const Trial& trial) const {
  // Where a result ends the job, the step at which it does depends on timing.
  if (job_.evaluation.early_stopping || !options_.extensions.hooks.empty() ||
      !options_.extensions.actors.empty())
    return "";
  const JobStatus& got = trial.outcome.status;
  const JobStatus& wanted = calm_.outcome.status;
  const bool sync = job_.train.mode == Mode::sync;
  // An async job that ends at `max_steps` may have met more or fewer of the epochs' short batches.
  const bool is_cut_short =
      !sync && job_.train.max_steps && std::cmp_equal(wanted.step, *job_.train.max_steps);
  if (got.step != wanted.step || (!is_cut_short && got.examples != wanted.examples)) {
    return fmt::format("it trained {} steps and {} examples, and without faults {} and {}",
                       got.step, got.examples, wanted.step, wanted.examples);
  }
  return sync && trial.variables != calm_.variables
             ? "the weights differ from those of a run without faults"
             : "";
}

}  // namespace troupe
