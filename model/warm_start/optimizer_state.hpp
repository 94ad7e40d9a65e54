#pragma once

// Telling a source's weights from its optimizer's state, by the names that each format uses.

#include <unordered_map>

#include "model/variables/optimizer.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {

/// Finds the optimizer slots of a source's variables. The source must outlive it.
class SlotIndex {
 public:
  explicit SlotIndex(const VariableSource& source);

  /// The source's names for the slots that this optimizer needs; none unless it has them all.
  std::vector<std::string> find(const std::string& variable, const OptimizerSpec& optimizer) const;

 private:
  /// The source's names, under `<variable>/<slot>`.
  std::unordered_map<std::string_view, const std::string*> by_ending_;
};

/// False for an optimizer's slot or setting, the global step, and what TensorFlow stores for its
/// own use.
bool is_weight(const VariableSource& source, const std::string& name);

}  // namespace troupe
