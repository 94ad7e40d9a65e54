#pragma once

// The readers of a job file's larger sections.

#include "model/job/job.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {

bool read_data_set(Section& section, std::string_view key, std::string_view meaning,
                   const Registry& registry, DataSet& data);
void read_data(Section& section, Job& job);
void read_model(Section& section, Job& job);
void read_optimizers(Section& root, const Registry& registry, Optimizers& optimizers);
void read_evaluation(Section& section, Job& job);

}  // namespace troupe
