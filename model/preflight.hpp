#pragma once

#include "model/workspace.hpp"

namespace troupe {

/// Throws an InputError for whatever would otherwise fail only after training: an eval set, a
/// metric's name or an exporter.
void check_ending(const Model& model);

/// Throws an InputError if a vocabulary that the job lists has no value of the training data.
void check_vocabularies(const Job& job, const Model& model, const TrainingData& data);

}  // namespace troupe
