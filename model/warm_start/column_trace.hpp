#pragma once

#include "model/warm_start/feature_match.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {

/// How a change of features moves the values of a layer's variable.
struct LayerAxes {
  std::optional<AxisMap> rows;     ///< Nothing if they are as in the source.
  std::optional<AxisMap> columns;  ///< The last axis; nothing if it is as in the source.
  /// A layer through which the variable's inputs cannot be followed; null if there is none.
  const Node* obstacle = nullptr;
};

/// Follows the columns of the deep input through the graph, and returns the axes of each of the
/// model's variables. The source is taken to have had today's layers on its own features, except
/// where `old_inputs` shows that a layer named other features.
std::vector<LayerAxes> trace_columns(const Model& model, const FeatureMatch& features,
                                     const LayerInputs& old_inputs);

}  // namespace troupe
