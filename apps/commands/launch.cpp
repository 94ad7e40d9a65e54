#include <filesystem>
#include <iostream>

#include "apps/command.hpp"
#include "apps/schedulers.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Kubernetes wants lower case, and leaves room for 63 characters with a role and an index.
std::string plain_name(const std::string& text) {
  std::string name;
  for (const char c : lower_case(text).substr(0, 40)) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (!name.empty() && c >= '0' && c <= '9');
    if (is_plain || (!name.empty() && name.back() != '-')) name += is_plain ? c : '-';
  }
  while (name.ends_with('-')) name.pop_back();
  return name.empty() ? "troupe" : name;
}

int launch(const Invocation& call) {
  const std::string scheduler = call.require("for");
  const Job job = call.job();
  Launch plan{.name = plain_name(call.text("name", std::filesystem::path(call.operand).stem())),
              .trainers = call.count("workers", 2, 1, 100'000),
              .ps = call.count("ps", 1, 0, 65536),
              .evaluator = call.has("evaluator"),
              .gpus = call.count("gpus", 0, 0, 64),
              .cpus = call.count("cpus", 4, 1, 1024),
              .arguments = call.job_arguments(),
              .folder = call.text("folder", std::filesystem::current_path()),
              .image = call.text("image", "troupe:" + version())};
  plan.volume_claim = call.text("volume-claim", plan.name);
  const bool is_slurm = scheduler == "slurm";
  plan.program = is_slurm ? std::filesystem::read_symlink("/proc/self/exe").string() : "troupe";
  if (!is_slurm && job.model_dir.starts_with('/') &&
      std::filesystem::path(job.model_dir)
          .lexically_relative(plan.folder)
          .string()
          .starts_with("..")) {
    throw InputError(
        "model_dir {} is outside {}, where the volume is mounted, and would be lost with the pods; "
        "give --folder or --model-dir",
        job.model_dir, plan.folder);
  }
  std::cout << (is_slurm               ? slurm_script(plan)
                : scheduler == "tfjob" ? tfjob_manifest(plan)
                                       : kubernetes_manifests(plan));
  return 0;
}

}  // namespace

Command launch_command() {
  return {
      "launch",
      "JOB",
      "Prints a batch script or manifests that run the job under a scheduler.",
      "All tasks run in one shared folder, which must hold the job file, its data and model_dir.",
      with_job_flags(
          {{"for", "SCHEDULER", "What to write for.", {"slurm", "kubernetes", "tfjob"}},
           {"workers", "N", "Trainers, the chief's among them. Left out: 2."},
           {"ps", "M", "Parameter servers. Left out: 1."},
           {"evaluator", "", "Adds an evaluator task."},
           {"gpus", "N", "For each trainer; other tasks get none. Left out: 0."},
           {"cpus", "N", "For each task. Left out: 4."},
           {"name", "NAME", "Left out: that of the job file."},
           {"folder", "DIR", "The shared folder. Left out: the current one."},
           {"image", "IMAGE", "Kubernetes: has `troupe` on its path. Left out: troupe:<version>."},
           {"volume-claim", "NAME",
            "Kubernetes: mounted as the shared folder. Left out: the job's name."}}),
      launch};
}

}  // namespace troupe
