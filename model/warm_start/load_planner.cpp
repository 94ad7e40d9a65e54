#include "model/warm_start/load_planner.hpp"

#include "model/names.hpp"

namespace troupe {
namespace {

/// The head whose logits are a variable's columns, if there is one.
std::optional<std::size_t> column_head(const Model& model, const Variable& variable) {
  if (variable.role == Variable::Role::wide) return 0;
  for (std::size_t h = 0; h < model.heads.size(); ++h) {
    const std::string& layer = model.job.model.heads[h].name;
    if (variable.name == layer + "/kernel" || variable.name == layer + "/bias") return h;
  }
  return std::nullopt;
}

/// Why the logits for one label say nothing of another; empty if they do. A regression, a label of
/// two classes and a label of more each have logits of their own kind.
std::string logits_conflict(const Label& old, const Label& label) {
  const auto describe = [](const Label& about) {
    return about.classes.empty() ? "is a number" : "has the classes " + name_list(about.classes);
  };
  const std::string change = fmt::format("the label `{}` {}, but in the source it {}", label.column,
                                         describe(label), describe(old));
  if (old.classes.size() > 2 && label.classes.size() > 2) return "";
  if (old.classes.size() != label.classes.size()) return change + ", which needs other logits";
  const bool is_swapped = label.classes.size() == 2 && (old.classes[0] == label.classes[1] ||
                                                        old.classes[1] == label.classes[0]);
  return is_swapped ? change + ", so its logit has the other sign" : "";
}

/// A layer whose variables the job maps to others is not the source's layer of the same name.
LayerInputs old_layer_inputs(const VariableSource& source, const WarmStartSpec& spec) {
  LayerInputs inputs = source.layer_inputs();
  for (const auto& [name, old_name] : spec.names) {
    if (name != old_name) inputs.erase(name.substr(0, name.rfind('/')));
  }
  return inputs;
}

bool keeps_nothing(const std::optional<AxisMap>& map) { return map && map->runs.empty(); }

void drop_if_identity(std::optional<AxisMap>& map) {
  if (map && map->is_identity()) map.reset();
}

}  // namespace

LoadPlanner::LoadPlanner(const Model& model, const VariableSource& source,
                         const WarmStartSpec& spec)
    : model_(model),
      source_(source),
      spec_(spec),
      features_(model, source.encoding().encoding, spec),
      layer_axes_(trace_columns(model, features_, old_layer_inputs(source, spec))),
      slots_(source) {}

std::optional<VariableLoad> LoadPlanner::plan(std::size_t variable) const {
  const auto name = source_name(variable);
  if (!name) return std::nullopt;
  const Shape& stored = source_shape(*name);
  const LayerAxes& axes = layer_axes_[variable];
  if (axes.obstacle != nullptr) {
    throw InputError(
        "warm start: the features differ from the source's, and their columns cannot be followed "
        "through the layer `{}` to `{}`. Leave that variable out of `warm_start.variables`, or use "
        "the source's features",
        axes.obstacle->name(), model_.variables[variable].name);
  }
  VariableLoad load{
      .variable = variable, .source = *name, .rows = axes.rows, .columns = axes.columns};
  if (variable < model_.first_dense_variable) load.rows = map_table_rows(variable, stored);
  if (!load.columns) load.columns = map_classes(variable);
  drop_if_identity(load.rows);
  drop_if_identity(load.columns);
  // A kernel of nothing but zeros might never learn, so it too keeps its initial values.
  if (keeps_nothing(load.rows) || keeps_nothing(load.columns)) return std::nullopt;
  require_shape(load, stored);
  if (spec_.optimizer_state) load.slots = slots_.find(*name, model_.optimizer_of(variable, 1));
  return load;
}

std::optional<std::string> LoadPlanner::source_name(std::size_t variable) const {
  const std::string& name = model_.variables[variable].name;
  if (spec_.names.contains(name)) return spec_.names.at(name);
  if (variable >= model_.first_dense_variable) return name;
  const auto& old = features_.old_variable(variable);
  return old ? std::optional(old->name) : std::nullopt;
}

const Shape& LoadPlanner::source_shape(const std::string& name) const {
  const auto found = source_.shapes().find(name);
  if (found != source_.shapes().end()) return found->second;
  std::vector<std::string> known;
  for (const auto& entry : source_.shapes()) known.push_back(entry.first);
  throw InputError(
      "warm start: {} has no `{}`; the nearest is `{}`. Map it in `warm_start.names`, or "
      "leave it out of `warm_start.variables`",
      source_.description(), name, nearest_name(name, known));
}

std::optional<AxisMap> LoadPlanner::map_table_rows(std::size_t variable,
                                                   const Shape& stored) const {
  const auto& old = features_.old_variable(variable);
  if (!old || old->feature == nullptr || old->feature->is_numeric()) return std::nullopt;
  AxisMap rows = map_ids(*old->old_feature, *old->feature);
  if (source_.encoding().encoding || rows.is_identity() || stored.empty()) return rows;
  // The job gave the old values, and only the shape tells how many oov buckets followed them.
  Feature old_feature = *old->old_feature;
  old_feature.buckets = std::max<std::int64_t>(0, stored.front() - std::ssize(old_feature.values));
  return map_ids(old_feature, *old->feature);
}

std::optional<AxisMap> LoadPlanner::map_classes(std::size_t variable) const {
  const auto head = column_head(model_, model_.variables[variable]);
  const Label* old = head ? features_.old_label(*head) : nullptr;
  if (old == nullptr) return std::nullopt;
  const Label& label = model_.encoding.labels[*head];
  const bool has_custom_logits = model_.job.model.heads[*head].custom != nullptr;
  const std::string conflict = has_custom_logits ? "" : logits_conflict(*old, label);
  if (!conflict.empty()) {
    throw InputError(
        "warm start: {}. Give the head the source's `classes`, or leave `{}` and the head's other "
        "variables out of `warm_start.variables`",
        conflict, model_.variables[variable].name);
  }
  if (old->classes.size() <= 2 || label.classes.size() <= 2) return std::nullopt;
  return AxisMap::of_values(old->classes, label.classes);
}

void LoadPlanner::require_shape(const VariableLoad& load, const Shape& stored) const {
  const Variable& variable = model_.variables[load.variable];
  Shape expected = variable.shape;
  if (load.rows) expected.front() = static_cast<std::int64_t>(load.rows->old_size);
  if (load.columns) expected.back() = static_cast<std::int64_t>(load.columns->old_size);
  const bool columns_fit = !load.columns || load.columns->new_size == row_width(variable.shape);
  if (stored == expected && columns_fit) return;
  const bool knows_features = source_.encoding().encoding.has_value();
  throw InputError(
      "warm start: `{}` needs the shape {}, but has {} in {}. {}", variable.name,
      shape_text(expected), shape_text(source_.stored_shape(load.source)), source_.description(),
      knows_features ? "It seems that the layer's size or its `inputs` changed. Undo that, or "
                       "leave it out of `warm_start.variables`"
                     : "Leave it out of `warm_start.variables`, or for another vocabulary give "
                       "`warm_start.vocabularies`");
}

}  // namespace troupe
