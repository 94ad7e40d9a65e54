#include "actors/tasks.hpp"
#include "apps/run.hpp"
#include "apps/troupe/job_builder.hpp"
#include "model/graph/placement.hpp"
#include "model/job/section.hpp"

namespace troupe {

Program Program::with_inputs_of(const JobBuilder& job) const {
  Program whole = *this;
  for (const auto& [type, source] : job.sources_) {
    whole.registry.sources[type] = [arrays = source](Section& section) {
      std::string name;
      section.read("name", name, "Tells these arrays from others.");
      return arrays;
    };
  }
  return whole;
}

int Program::main(int argc, const char* const* argv) const {
  return run_command_line(*this, nullptr, {argv + 1, argv + argc});
}

int Program::main(int argc, const char* const* argv, const JobBuilder& job) const {
  return run_command_line(with_inputs_of(job), &job.settings_, {argv + 1, argv + argc});
}

Job Program::check(const JobBuilder& job) const {
  return read_job(job.settings_, std::make_shared<Registry>(with_inputs_of(job).registry));
}

Result Program::train_and_evaluate(const JobBuilder& job) const {
  const Program whole = with_inputs_of(job);
  Terminal terminal;
  const Invocation call{whole, terminal, &job.settings_};
  const TaskConfig config =
      read_task_config({.custom_roles = extensions.own_roles()}, process_environment());
  const Job checked = call.job(config.model_dir);
  const bool is_alone =
      config.task.role != Role::evaluator && config.cluster.address(config.task).empty();
  const int exit_code =
      is_alone
          ? run_tasks(call, checked,
                      ClusterShape{static_cast<std::size_t>(group_size(checked, SIZE_MAX)), 1}.make(
                          extensions),
                      std::nullopt, false)
          : run_tasks(call, checked, config.cluster, config.task, false);
  return exit_code == 0 ? read_result(checked) : Result{exit_code};
}

}  // namespace troupe
