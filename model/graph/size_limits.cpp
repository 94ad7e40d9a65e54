#include "model/graph/size_limits.hpp"

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// What one Cap'n Proto Data field can hold.
constexpr double max_field_bytes = 536'870'000;
constexpr std::size_t max_variable_floats = std::size_t{1} << 31U;
constexpr std::size_t max_axes = 32;

[[noreturn]] void refuse(const Node& node, const std::string& problem) {
  const std::string& where = node.declared.where;
  throw InputError("{}{}the layer `{}` {}", where, where.empty() ? "" : ": ", node.name(), problem);
}

double bytes_of_floats(std::size_t count) { return sizeof(float) * static_cast<double>(count); }

}  // namespace

void require_node_fits(const Node& node, int batch_size) {
  for (const Variable& variable : node.declared.variables) {
    if (variable.size() < max_variable_floats) continue;
    refuse(node, "has over 2^31 weights; make it narrower");
  }
  if (node.shape.size() > max_axes) {
    refuse(node, fmt::format("has over {} axes; give it fewer", max_axes));
  }
  const double batch_bytes = bytes_of_floats(element_count(node.shape)) * batch_size;
  if (batch_bytes > max_field_bytes) {
    throw InputError(
        "a batch of `{}` takes {}, over the limit of 512 MiB; lower `train.batch_size`, or make it "
        "narrower",
        node.name(), bytes_text(batch_bytes));
  }
}

void require_rows_fit(const Model& model) {
  for (const TableSpec& table : model.input.tables) {
    const double row_bytes = bytes_of_floats(table.width());
    if (row_bytes <= max_field_bytes) continue;
    throw InputError(
        "the linear part's weights for numbers take {}, over the limit of 512 MiB; use fewer "
        "classes, or fewer numeric features with `wide: true`",
        bytes_text(row_bytes));
  }
}

}  // namespace troupe
