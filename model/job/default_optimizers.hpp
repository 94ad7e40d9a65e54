#pragma once

// What trains a model whose job names no optimizer. Each is the YAML of the three keys, since a
// checkpoint keeps the one that its job began with.

#include "model/job/job.hpp"

namespace troupe {

/// For images, and for weights from TensorFlow, whose Adagrad slots it can take over.
constexpr const char* plain_adagrad_optimizers =
    "{optimizer: {type: adagrad, learning_rate: 0.05, initial_accumulator: 0.1}}";

/// For tables. The layers' rate falls, or the noise of the last steps would limit a long job.
/// A rare id gets few updates, and their gradients are small, so its Adagrad starts
/// from almost nothing: TensorFlow's accumulator of 0.1 would keep the id from ever learning.
constexpr const char* table_optimizers =
    "{optimizer: {type: adam, learning_rate: 0.002, weight_decay: 0.03,"
    "             schedule: {type: step, boundaries: [1500, 4000], factor: 0.4}},"
    " embedding_optimizer: {type: adagrad, learning_rate: 0.05, initial_accumulator: 1e-8},"
    " wide_optimizer: {type: adagrad, learning_rate: 0.2, initial_accumulator: 1e-5}}";

/// The job's optimizers, and for those that it leaves out the defaults.
Optimizers complete_optimizers(const Job& job, const std::string& defaults);

}  // namespace troupe
