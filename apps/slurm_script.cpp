#include <fmt/core.h>

#include "apps/schedulers.hpp"

namespace troupe {
namespace {

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string command_lines(const Launch& launch) {
  std::string words;
  for (const std::string& argument : launch.arguments) words += " " + shell_word(argument);
  return fmt::format(R"sh(set -eu
cd {}
node=({} node{})
# A task that dies is started again, and takes up its place in the running job.
retry='for try in 1 2 3 4 5; do "$@"; code=$?; [ $code -lt 128 ] && break; done; exit $code'
)sh",
                     shell_word(launch.folder), shell_word(launch.program), words);
}

/// Slurm gives GPUs to all tasks of a component alike, so the trainers form one of their own.
std::string heterogeneous_script(const Launch& launch) {
  return fmt::format(R"sh(#!/bin/bash
#SBATCH --job-name={name}
#SBATCH --nodes={trainers} --ntasks-per-node=1 --cpus-per-task={cpus} --gpus-per-node={gpus}
#SBATCH hetjob
#SBATCH --nodes={others} --ntasks-per-node=1 --cpus-per-task={cpus}
{command}port=$((20000 + SLURM_JOB_ID % 10000))
mapfile -t trainers < <(scontrol show hostnames "$SLURM_JOB_NODELIST_HET_GROUP_0")
mapfile -t others < <(scontrol show hostnames "$SLURM_JOB_NODELIST_HET_GROUP_1")
list() {{ local host text=; for host; do text+=",\"$host:$port\""; done; echo "[${{text#,}}]"; }}
export TF_CONFIG="{{\"cluster\": {{\"worker\": $(list "${{trainers[@]}}"),
  \"ps\": $(list "${{others[@]:0:{ps}}}"), \"evaluator\": $(list "${{others[@]:{ps}}}")}}}}"
srun --het-group=1 --wait=0 bash -c '
  if ((SLURM_NODEID < {ps})); then set -- "$@" --role ps --index "$SLURM_NODEID"
  else set -- "$@" --role evaluator; fi; '"$retry" - "${{node[@]}}" &
srun --het-group=0 --wait=0 bash -c \
  'set -- "$@" --role worker --index "$SLURM_NODEID"; '"$retry" - "${{node[@]}}"
wait $!
)sh",
                     fmt::arg("name", launch.name), fmt::arg("trainers", launch.trainers),
                     fmt::arg("cpus", launch.cpus), fmt::arg("gpus", launch.gpus),
                     fmt::arg("others", launch.ps + (launch.evaluator ? 1 : 0)),
                     fmt::arg("ps", launch.ps), fmt::arg("command", command_lines(launch)));
}

}  // namespace

std::string slurm_script(const Launch& launch) {
  const std::size_t others = launch.ps + (launch.evaluator ? 1 : 0);
  if (launch.gpus > 0 && others > 0) return heterogeneous_script(launch);
  return fmt::format(R"sh(#!/bin/bash
#SBATCH --job-name={}
#SBATCH --ntasks={} --cpus-per-task={}{}
{}srun --wait=0 --cpus-per-task={} bash -c "$retry" - "${{node[@]}}" --ps {}{}
)sh",
                     launch.name, launch.trainers + others, launch.cpus,
                     launch.gpus > 0 ? fmt::format(" --gpus-per-task={}", launch.gpus) : "",
                     command_lines(launch), launch.cpus, launch.ps,
                     launch.evaluator ? " --evaluator" : "");
}

}  // namespace troupe
