#pragma once

#include "model/variables/shard.hpp"
#include "model/warm_start/axis_map.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {

/// How one of a model's variables is filled from a source.
struct VariableLoad {
  std::size_t variable;
  std::string source;              ///< Its name there.
  std::vector<std::string> slots;  ///< Their names there; none unless it has them all.
  std::optional<AxisMap> rows;     ///< Nothing if they are as in the source.
  std::optional<AxisMap> columns;  ///< The last axis; nothing if it is as in the source.
};

/// Fills a new shard's share of these variables, for training to start at `step`. What the source
/// has no value for keeps its initial one, except in a kernel whose rows changed: there it is zero,
/// so that a new input adds nothing until it has been learned.
void load_variables(std::span<const VariableLoad> loads, const VariableSource& source,
                    std::uint64_t step, Shard& shard);

}  // namespace troupe
