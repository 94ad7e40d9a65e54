#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace troupe {

class ArraySource;
class Head;
class Layer;
class Metric;
class Optimizer;
class Section;

/// Things of one kind that a job file names by `type`. Each reads its own keys.
template <class Thing>
struct Catalog : std::map<std::string, std::function<std::shared_ptr<const Thing>(Section&)>> {
  /// Adds a class whose constructor takes the Section, or nothing.
  template <class Concrete>
  void add(const std::string& type) {
    (*this)[type] = []([[maybe_unused]] Section& section) {
      if constexpr (std::is_constructible_v<Concrete, Section&>) {
        return std::make_shared<Concrete>(section);
      } else {
        return std::make_shared<Concrete>();
      }
    };
  }

  std::vector<std::string> types() const {
    std::vector<std::string> names;
    for (const auto& entry : *this) names.push_back(entry.first);
    return names;
  }
};

/// All that a job can name. A program adds its own to the built-in ones.
struct Registry {
  static Registry built_in();

  Catalog<Layer> layers;
  Catalog<Head> heads;
  Catalog<Optimizer> optimizers;
  Catalog<ArraySource> sources;
  std::map<std::string, std::function<std::unique_ptr<Metric>()>> metrics;
};

// The built-in ones, each defined beside what it adds.
void add_dense_layers(Registry& registry);
void add_elementwise_layers(Registry& registry);
void add_shape_layers(Registry& registry);
void add_interaction_layers(Registry& registry);
void add_image_layers(Registry& registry);
void add_normalization_layers(Registry& registry);
void add_optimizers(Registry& registry);
void add_array_files(Registry& registry);
void add_metrics(Registry& registry);

}  // namespace troupe
