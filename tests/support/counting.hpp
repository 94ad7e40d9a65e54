#pragma once

#include "actors/custom/custom_actor.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {

/// Writes rows.csv, and returns a job whose variables count the batches that were applied. Row n
/// has the id n and a label so far away that each gradient is clipped to -1; SGD at a rate of 1
/// then adds 1 to the row's own weight, and to the biases, which live in other units of the ps.
inline std::string counting_job(const Folder& folder, int rows) {
  std::string text = "id,zero,label\n";
  for (int row = 0; row < rows; ++row) text += fmt::format("{},0,1e9\n", row);
  folder.write("rows.csv", text);
  return fmt::format(R"(
data: {{train: rows.csv, label: label}}
features: [{{type: identity, column: id, buckets: {}, wide: true}},
           {{type: numeric, column: zero, normalize: none}}]
model: {{head: {{type: regressor, normalize: none}}, layers: [{{type: relu}}]}}
optimizer: {{type: sgd, learning_rate: 1, clip_value: 1}}
train: {{batch_size: 16, epochs: 2}}
)",
                     rows);
}

/// Whether each row was applied once per epoch, and each of the `steps` once.
inline bool counts_are(const Variables& variables, int epochs, std::uint64_t steps) {
  const auto& uses = variables.at("linear/linear_model/id/weights");
  const std::vector bias{static_cast<float>(steps)};
  return std::ranges::count(uses, epochs) == std::ssize(uses) &&
         variables.at("logits/bias") == bias &&
         variables.at("linear/linear_model/bias_weights") == bias;
}

}  // namespace troupe::test
