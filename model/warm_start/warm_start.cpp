#include "model/warm_start/warm_start.hpp"

#include <set>

#include "model/name_pattern.hpp"
#include "model/names.hpp"
#include "model/warm_start/load_planner.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t max_listed = 50;

void require_renamed_are_selected(const WarmStartSpec& spec, const Names& selected) {
  const std::set<std::string_view> known(selected.begin(), selected.end());
  for (const auto& entry : spec.names) {
    if (known.contains(entry.first)) continue;
    throw InputError(
        "`warm_start.names` has `{}`, which is no selected variable; the nearest is `{}`",
        entry.first, nearest_name(entry.first, selected));
  }
}

/// Adds a list to a log's lines, cut short if it is long.
void add_list(const Names& items, std::string_view what, Names& lines) {
  for (std::size_t i = 0; i < std::min(items.size(), max_listed); ++i)
    lines.push_back("  " + items[i]);
  if (items.size() > max_listed)
    lines.push_back(fmt::format("  and {} more {}", items.size() - max_listed, what));
}

std::string describe_load(const VariableLoad& load, const Variable& variable,
                          const VariableSource& source) {
  Shape shape = variable.shape;
  const bool is_growing = !shape.empty() && shape.front() == 0;
  if (is_growing) shape.front() = source.stored_shape(load.source).front();
  std::string text = fmt::format("loaded {} {}", variable.name, shape_text(shape));
  if (load.source != variable.name) text += " from " + load.source;
  if (load.rows || load.columns) text += ", remapped";
  if (!load.slots.empty()) text += ", with its slots";
  if (load.rows && variable.frozen) text += "; it is frozen, so no new row of it will be learned";
  return text;
}

Names describe_unused(const VariableSource& source, const std::vector<VariableLoad>& loads) {
  std::set<std::string_view> used;
  for (const VariableLoad& load : loads) used.insert(load.source);
  Names lines;
  for (const auto& entry : source.shapes()) {
    const std::string& name = entry.first;
    if (used.contains(name) || !is_weight(source, name)) continue;
    lines.push_back(
        fmt::format("unused in the source: {} {}", name, shape_text(source.stored_shape(name))));
  }
  return lines;
}

}  // namespace

WarmStart::WarmStart(const Model& model, const VariableSource& source, const WarmStartSpec& spec)
    : model_(model), source_(source) {
  Names names;
  for (const Variable& variable : model.variables) names.push_back(variable.name);
  if (spec.optimizer_state) names.emplace_back("global_step");
  const auto is_selected = select_names(spec.variables, names, "warm_start.variables");
  if (spec.optimizer_state && is_selected.back()) step_ = source.step().value_or(0);

  Names selected;
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    if (is_selected[v]) selected.push_back(names[v]);
  }
  require_renamed_are_selected(spec, selected);

  const LoadPlanner planner(model, source, spec);
  feature_changes_ = planner.features().changes();
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    if (!is_selected[v]) {
      unselected_variables_.push_back(v);
      continue;
    }
    std::optional<VariableLoad> load = planner.plan(v);
    if (load) {
      loads_.push_back(std::move(*load));
    } else {
      new_variables_.push_back(v);
    }
  }
}

WarmStart::~WarmStart() = default;

Names WarmStart::describe() const {
  Names loaded;
  for (const VariableLoad& load : loads_)
    loaded.push_back(describe_load(load, model_.variables[load.variable], source_));
  Names not_loaded;
  for (const std::size_t v : unselected_variables_)
    not_loaded.push_back("not loaded: " + model_.variables[v].name);
  for (const std::size_t v : new_variables_)
    not_loaded.push_back("not loaded: " + model_.variables[v].name + ", which is new");

  Names lines{fmt::format("warm start from {}{}", source_.description(),
                          step_ > 0 ? fmt::format(", at its step {}", step_) : "")};
  add_list(feature_changes_, "new or removed features", lines);
  add_list(loaded, "loaded", lines);
  add_list(not_loaded, "not loaded", lines);
  add_list(describe_unused(source_, loads_), "unused in the source", lines);
  return lines;
}

void WarmStart::load(Shard& shard) const { load_variables(loads_, source_, step_, shard); }

}  // namespace troupe
