#pragma once

#include "model/warm_start/column_trace.hpp"
#include "model/warm_start/optimizer_state.hpp"
#include "model/warm_start/variable_load.hpp"

namespace troupe {

/// Finds each of a model's variables in a source, and checks that it fits.
class LoadPlanner {
 public:
  /// All three must outlive it.
  LoadPlanner(const Model& model, const VariableSource& source, const WarmStartSpec& spec);

  const FeatureMatch& features() const { return features_; }

  /// Nothing if the variable is new: it serves only features that the source lacks. Throws an
  /// InputError if the source should have it and does not, or if it does not fit.
  std::optional<VariableLoad> plan(std::size_t variable) const;

 private:
  std::optional<std::string> source_name(std::size_t variable) const;
  const Shape& source_shape(const std::string& name) const;
  std::optional<AxisMap> map_table_rows(std::size_t variable, const Shape& stored) const;
  std::optional<AxisMap> map_classes(std::size_t variable) const;
  void require_shape(const VariableLoad& load, const Shape& stored) const;

  const Model& model_;
  const VariableSource& source_;
  const WarmStartSpec& spec_;
  FeatureMatch features_;
  std::vector<LayerAxes> layer_axes_;
  SlotIndex slots_;
};

}  // namespace troupe
