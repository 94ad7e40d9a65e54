#include "model/graph/layer.hpp"

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {

Variable& Declaration::add_variable(const std::string& suffix, Shape shape,
                                    Initializer initializer) {
  return variables.emplace_back(Variable{name + "/" + suffix, std::move(shape), initializer});
}

void Declaration::require(bool fine, const std::string& problem) const {
  if (fine) return;
  std::vector<std::string> shapes;
  shapes.reserve(inputs.size());
  for (const Shape& shape : inputs) shapes.push_back(shape_text(shape));
  throw InputError("{}{}the layer `{}` {}; it is given {}", where, where.empty() ? "" : ": ", name,
                   problem, joined(shapes, " and "));
}

}  // namespace troupe
