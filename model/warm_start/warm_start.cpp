#include "model/warm_start/warm_start.hpp"

#include <cmath>
#include <set>
#include <unordered_map>

#include "model/name_pattern.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

/// The vocabulary feature whose ids are a variable's rows, if there is one.
const Feature* row_feature(const Model& model, std::size_t variable) {
  const Feature* found = nullptr;
  for (const auto& part : model.input.deep) {
    if (part.kind == InputPlan::DeepPart::Kind::embedding && part.variable == variable)
      found = &model.encoding.features[part.feature];
  }
  for (const auto& part : model.input.wide_ids) {
    if (part.variable == variable) found = &model.encoding.features[part.feature];
  }
  return found != nullptr && found->kind == FeatureKind::vocabulary ? found : nullptr;
}

/// The head whose logits are a variable's columns, if there is one.
std::optional<std::size_t> column_head(const Model& model, const Variable& variable) {
  if (variable.role == Variable::Role::wide) return 0;
  for (std::size_t h = 0; h < model.heads.size(); ++h) {
    const std::string& layer = model.job.model.heads[h].name;
    if (variable.name == layer + "/kernel" || variable.name == layer + "/bias") return h;
  }
  return std::nullopt;
}

/// Where a shard keeps one plane of a variable. It ignores what another shard holds.
class Destination {
 public:
  Destination(Shard& shard, std::size_t variable, std::size_t plane, std::uint64_t step)
      : shard_(shard),
        plane_(plane),
        step_(step),
        width_(row_width(shard.model().variables[variable].shape)) {
    for (auto& [number, dense] : shard.dense()) {
      if (dense.slice.variable == variable) slices_.push_back(&dense);
    }
    const auto& tables = shard.model().input.tables;
    for (std::size_t t = 0; t < tables.size(); ++t) {
      for (std::size_t p = 0; p < tables[t].parts.size(); ++p) {
        if (tables[t].parts[p].variable == variable) place_ = {t, p};
      }
    }
  }

  void put(std::uint64_t row, std::size_t column, std::span<const float> values) {
    const std::size_t first = row * width_ + column;
    for (Shard::Dense* dense : slices_) {
      const Slice& slice = dense->slice;
      float* plane = plane_ == 0 ? dense->weights.floats()
                                 : dense->state.floats() + (plane_ - 1) * slice.count;
      for (std::size_t i = std::max(first, slice.first);
           i < std::min(first + values.size(), slice.first + slice.count); ++i) {
        plane[i - slice.first] = values[i - first];
      }
    }
    if (!place_) return;
    const auto [t, part] = *place_;
    const TableSpec& table = shard_.model().input.tables[t];
    const std::uint64_t id = table.rows == 1 ? 0 : row;
    if (!shard_.holds_row(t, id)) return;
    float* start = shard_.tables()[t].edit(id, part, step_) + plane_ * table.parts[part].width;
    std::ranges::copy(values, start + (table.rows == 1 ? first : column));
  }

  /// Lets the optimizer fit its fresh slots to the weights.
  void adopt(const OptimizerSpec& optimizer) {
    const OptimizerStep now = optimizer.step(step_);
    for (Shard::Dense* dense : slices_) {
      optimizer.formula->adopt(now, dense->weights.as<float>(), dense->state.floats(),
                               dense->slice.count);
    }
    if (!place_) return;
    const auto [t, part] = *place_;
    const std::size_t width = shard_.model().input.tables[t].parts[part].width;
    Table& table = shard_.tables()[t];
    for (const std::uint64_t id : table.ids()) {
      float* weights = table.edit(id, part, step_);
      optimizer.formula->adopt(now, {weights, width}, weights + width, width);
    }
  }

 private:
  Shard& shard_;
  std::size_t plane_;
  std::uint64_t step_;
  std::size_t width_;
  std::vector<Shard::Dense*> slices_;
  std::optional<std::pair<std::size_t, std::size_t>> place_;
};

}  // namespace

WarmStart::WarmStart(const Model& model, const VariableSource& source)
    : model_(model), spec_(model.job.warm_start.value()), source_(source) {
  Names names;
  for (const Variable& variable : model.variables) names.push_back(variable.name);
  if (spec_.optimizer_state) names.emplace_back("global_step");
  const auto selected = select_names(spec_.variables, names, "warm_start.variables");
  if (spec_.optimizer_state && selected.back()) step_ = source.step().value_or(0);

  Names loaded;
  for (std::size_t v = 0; v < model.variables.size(); ++v)
    (selected[v] ? loaded : fresh_).push_back(names[v]);
  for (const auto& entry : spec_.names) {
    if (std::ranges::count(loaded, entry.first) > 0) continue;
    throw InputError(
        "`warm_start.names` has `{}`, which is no selected variable; the nearest is `{}`",
        entry.first, nearest_name(entry.first, loaded));
  }
  for (const VocabularyRemap& remap : spec_.vocabularies) {
    const auto& encoding = model.encoding;
    if (std::ranges::any_of(
            encoding.features,
            [&](auto& f) { return f.name == remap.feature && !f.values.empty(); }) ||
        std::ranges::count(encoding.labels, remap.feature, &Label::column) > 0) {
      continue;
    }
    throw InputError(
        "`warm_start.vocabularies` has `{}`, which is no vocabulary feature and no label",
        remap.feature);
  }
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    if (selected[v]) loads_.push_back(plan(v));
  }
}

std::optional<WarmStart::Remap> WarmStart::remap(const std::string& name,
                                                 const Names& values) const {
  const Names* old = nullptr;
  if (const auto& earlier = source_.encoding().encoding) {
    for (const Feature& feature : earlier->features) {
      if (same_name(feature.name, name) && !feature.values.empty()) old = &feature.values;
    }
    for (const Label& label : earlier->labels) {
      if (same_name(label.column, name) && !label.classes.empty()) old = &label.classes;
    }
  }
  for (const VocabularyRemap& given : spec_.vocabularies) {
    if (given.feature == name) old = &given.old_values;
  }
  if (old == nullptr || *old == values) return std::nullopt;
  std::unordered_map<std::string_view, std::uint64_t> positions;
  for (const auto& value : values) positions.emplace(value, positions.size());
  Remap moves;
  for (const auto& value : *old) {
    const auto found = positions.find(value);
    moves.push_back(found == positions.end() ? std::nullopt : std::optional(found->second));
  }
  return moves;
}

void WarmStart::plan_remaps(Load& load) const {
  const Variable& variable = model_.variables[load.variable];
  if (const Feature* feature = row_feature(model_, load.variable))
    load.rows = remap(feature->name, feature->values);
  const auto head = column_head(model_, variable);
  if (head && model_.encoding.labels[*head].classes.size() > 2) {
    load.columns =
        remap(model_.encoding.labels[*head].column, model_.encoding.labels[*head].classes);
  }
  // An indicator's ids are rows among others in a kernel, where they cannot be told apart.
  for (const Node& node : model_.nodes) {
    if (node.declared.variables.empty() || node.first_variable != load.variable ||
        node.inputs.front() != Model::deep_input)
      continue;
    for (const Feature& feature : model_.encoding.features) {
      if (!feature.indicator || feature.values.empty() || !remap(feature.name, feature.values))
        continue;
      throw InputError(
          "warm start: the indicator `{}` has other values than in the source, so `{}` no longer "
          "fits it. List the source's `values` for it, or leave that variable out",
          feature.name, variable.name);
    }
  }
}

WarmStart::Load WarmStart::plan(std::size_t index) const {
  const Variable& variable = model_.variables[index];
  const auto renamed = spec_.names.find(variable.name);
  Load load{index, renamed == spec_.names.end() ? variable.name : renamed->second};
  const auto found = source_.shapes().find(load.source);
  if (found == source_.shapes().end()) {
    Names known;
    for (const auto& entry : source_.shapes()) known.push_back(entry.first);
    throw InputError(
        "warm start: {} has no `{}`; the nearest is `{}`. Map it in `warm_start.names`, or "
        "leave it out of `warm_start.variables`",
        source_.description(), load.source, nearest_name(load.source, known));
  }
  plan_remaps(load);
  const Shape& stored = found->second;
  Shape expected = variable.shape;
  if (load.rows && !stored.empty())
    expected.front() = std::max(stored.front(), static_cast<std::int64_t>(load.rows->size()));
  if (load.columns) expected.back() = std::ssize(*load.columns);
  if (stored != expected) {
    throw InputError(
        "warm start: `{}` needs the shape {}, but has {} in {}. Leave it out of "
        "`warm_start.variables`, or for another vocabulary give `warm_start.vocabularies`",
        variable.name, shape_text(expected), shape_text(stored), source_.description());
  }
  if (spec_.optimizer_state) load.slots = find_slots(load);
  return load;
}

Names WarmStart::find_slots(const Load& load) const {
  // Keras puts a prefix before `<variable>/<slot>`; TensorFlow 1 numbers the optimizer's name.
  static const std::map<std::string, std::string> old_names{{"adagrad accumulator", "Adagrad"},
                                                            {"ftrl accumulator", "Ftrl"},
                                                            {"ftrl linear", "Ftrl_1"},
                                                            {"adam m", "Adam"},
                                                            {"adam v", "Adam_1"}};
  const OptimizerSpec optimizer = model_.optimizer_of(load.variable, 1);
  Names found;
  for (const Slot& slot : optimizer.formula->slots()) {
    const std::string name = load.source + "/" + slot.name;
    const auto old = old_names.find(optimizer.type + " " + slot.name);
    const auto match = std::ranges::find_if(source_.shapes(), [&](const auto& entry) {
      return entry.second == source_.shapes().at(load.source) &&
             (entry.first == name || entry.first.ends_with("/" + name) ||
              (old != old_names.end() && entry.first == load.source + "/" + old->second));
    });
    if (match == source_.shapes().end()) return {};
    found.push_back(match->first);
  }
  return found;
}

Names WarmStart::describe() const {
  Names lines{fmt::format("warm start from {}{}", source_.description(),
                          step_ > 0 ? fmt::format(", at its step {}", step_) : "")};
  for (const Load& load : loads_) {
    const Variable& variable = model_.variables[load.variable];
    lines.push_back(fmt::format("  loaded {} {}{}{}{}", variable.name, shape_text(variable.shape),
                                load.source == variable.name ? "" : " from " + load.source,
                                load.rows || load.columns ? ", remapped" : "",
                                load.slots.empty() ? "" : ", with its slots"));
  }
  for (const auto& name : fresh_) lines.push_back("  not loaded: " + name);
  return lines;
}

void WarmStart::load_plane(const Load& load, std::size_t plane, Shard& shard) const {
  const Variable& variable = model_.variables[load.variable];
  const std::string& name = plane == 0 ? load.source : load.slots[plane - 1];
  const std::size_t width = row_width(source_.shapes().at(name));
  Destination destination(shard, load.variable, plane, step_);
  const bool moves = load.rows || load.columns;
  source_.read(name, moves ? nullptr : &variable, model_.job.seed, [&](const SourceRows& rows) {
    for (std::size_t i = 0; i < rows.ids.size(); ++i) {
      const std::span values(rows.values + i * rows.stride, width);
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        throw InputError("warm start: `{}` in {} is not finite", name, source_.description());
      }
      std::optional<std::uint64_t> row = rows.ids[i];
      if (load.rows) row = *row < load.rows->size() ? (*load.rows)[*row] : std::nullopt;
      if (!row) continue;
      if (!load.columns) destination.put(*row, 0, values);
      for (std::size_t c = 0; load.columns && c < width; ++c) {
        if (const auto column = (*load.columns)[c])
          destination.put(*row, *column, values.subspan(c, 1));
      }
    }
  });
  if (shard.upkeep().training && load.slots.empty()) {
    destination.adopt(model_.optimizer_of(load.variable, shard.upkeep().replicas));
  }
}

void WarmStart::load(Shard& shard) const {
  for (const Load& load : loads_) {
    const std::size_t slots = shard.upkeep().training ? load.slots.size() : 0;
    for (std::size_t plane = 0; plane <= slots; ++plane) load_plane(load, plane, shard);
  }
}

}  // namespace troupe
