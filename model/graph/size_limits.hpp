#pragma once

// The sizes that no model may pass, on any machine.

#include "model/graph/model.hpp"

namespace troupe {

/// Throws an InputError if a node's output or variables are too large. Once a node has passed, its
/// width fits an int, so it is checked before any other is built on it.
void require_node_fits(const Node& node, int batch_size);

/// Throws an InputError if a row of some table is too large to be sent.
void require_rows_fit(const Model& model);

}  // namespace troupe
