#include "model/job/default_optimizers.hpp"

#include "model/job/parts.hpp"

namespace troupe {

Optimizers complete_optimizers(const Job& job, const std::string& defaults) {
  Optimizers complete;
  Section::read_root(parse_settings(defaults, "the default optimizers"),
                     [&](Section& root) { read_optimizers(root, *job.registry, complete); });
  for (const auto kind : {&Optimizers::layers, &Optimizers::embeddings, &Optimizers::wide}) {
    if (job.optimizers.*kind) complete.*kind = job.optimizers.*kind;
  }
  return complete;
}

}  // namespace troupe
