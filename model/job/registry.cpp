#include "model/job/registry.hpp"

namespace troupe {

Registry Registry::built_in() {
  Registry registry;
  for (const auto add :
       {add_dense_layers, add_elementwise_layers, add_shape_layers, add_interaction_layers,
        add_image_layers, add_normalization_layers, add_optimizers, add_array_files, add_metrics}) {
    add(registry);
  }
  return registry;
}

}  // namespace troupe
