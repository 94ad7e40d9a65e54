#pragma once

#include <string>
#include <vector>

namespace troupe {

/// A cluster to ask a scheduler for.
struct Launch {
  std::string name;  ///< Lower-case letters, digits and dashes.
  std::size_t trainers = 1;
  std::size_t ps = 1;
  bool evaluator = false;
  std::size_t gpus = 0;  ///< For each trainer.
  std::size_t cpus = 1;
  std::string program;
  std::vector<std::string> arguments;  ///< After `node`.
  std::string folder;
  std::string image;
  std::string volume_claim;
};

std::string slurm_script(const Launch& launch);
/// An indexed Job for each role, and a headless Service that gives their pods names.
std::string kubernetes_manifests(const Launch& launch);
std::string tfjob_manifest(const Launch& launch);

}  // namespace troupe
