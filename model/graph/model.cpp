#include "model/graph/model.hpp"

#include <algorithm>
#include <set>

#include "model/error.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/graph/size_limits.hpp"
#include "model/input/spelling.hpp"
#include "model/name_pattern.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

class GraphBuilder {
 public:
  explicit GraphBuilder(Model& model) : model_(model), spec_(model.job.model) {}

  void build() {
    const InputPlan& input = model_.input;
    const Shape& image = model_.encoding.array_shape;
    add_source("features",
               image.empty() ? Shape{static_cast<std::int64_t>(input.deep_width)} : image);
    add_source("(wide)", {static_cast<std::int64_t>(input.wide_units)});
    for (const HeadSpec& head : spec_.heads) add_source("(labels of " + head.name + ")", {2});

    NodeId last = Model::deep_input;
    for (const LayerSpec& layer : spec_.layers)
      last = add(layer, resolve(layer, layer.inputs, last));
    for (std::size_t i = 0; i < spec_.heads.size(); ++i) add_head(i, last);
    require_all_used();
  }

 private:
  void add_source(const std::string& name, Shape shape) {
    ids_[name] = model_.nodes.size();
    model_.nodes.push_back({{name}, nullptr, {}, std::move(shape)});
    require_node_fits(model_.nodes.back(), model_.job.train.batch_size);
  }

  [[noreturn]] static void fail(const LayerSpec& layer, const std::string& problem) {
    throw InputError("{}{}the layer `{}` {}", layer.where, layer.where.empty() ? "" : ": ",
                     layer.name, problem);
  }

  /// A helper node that serves `layer`, on its device.
  NodeId add_for(const LayerSpec& layer, const std::string& role,
                 std::shared_ptr<const Layer> helper, std::vector<NodeId> inputs) {
    return add({layer.name + "/" + role, {}, layer.device, std::move(helper), layer.where},
               std::move(inputs));
  }

  NodeId add(const LayerSpec& layer, std::vector<NodeId> inputs) {
    if (inputs.size() > 1 && !layer.layer->takes_several()) {
      inputs = {add_for(layer, "(joined)", make_concat(), inputs)};
    }
    Node node{{layer.name, layer.where}, layer.layer, inputs};
    for (const NodeId input : inputs) {
      if (model_.nodes[input].width() == 0) {
        fail(layer,
             "has no input: no feature feeds the deep part. Give one an `embedding`, or remove the "
             "layers");
      }
      node.declared.inputs.push_back(model_.nodes[input].shape);
    }
    node.shape = layer.layer->declare(node.declared);
    node.first_variable = model_.variables.size();
    node.device = layer.device;
    require_node_fits(node, model_.job.train.batch_size);
    for (const Variable& variable : node.declared.variables) model_.variables.push_back(variable);
    if (!ids_.emplace(layer.name, model_.nodes.size()).second)
      fail(layer, "has a name that is taken; give it another");
    model_.nodes.push_back(std::move(node));
    return model_.nodes.size() - 1;
  }

  /// Finds the columns of the deep input that each name stands for.
  void name_columns() {
    using Kind = InputPlan::DeepPart::Kind;
    for (const auto& part : model_.input.deep) {
      std::set<std::string> names{part.name};
      if (part.kind == Kind::numeric) names.insert("numeric");
      if (part.kind == Kind::embedding) names.insert("embeddings");
      if (model_.encoding.array_shape.empty()) {
        names.insert(model_.encoding.features[part.feature].name);
      }
      const ColumnRange range{static_cast<int>(part.first), static_cast<int>(part.width)};
      for (const std::string& name : names) {
        std::vector<ColumnRange>& ranges = columns_[name];
        if (!ranges.empty() && ranges.back().first + ranges.back().count == range.first) {
          ranges.back().count += range.count;
        } else {
          ranges.push_back(range);
        }
      }
    }
  }

  std::vector<NodeId> resolve(const LayerSpec& layer, const Names& names, NodeId fallback) {
    std::vector<NodeId> inputs;
    for (const auto& name : names) {
      if (const auto found = ids_.find(name); found != ids_.end()) {
        inputs.push_back(found->second);
        continue;
      }
      if (columns_.empty()) name_columns();
      if (!columns_.contains(name)) {
        Names known;
        for (const auto& entry : ids_) known.push_back(entry.first);
        for (const auto& part : model_.input.deep) known.push_back(part.name);
        fail(layer,
             fmt::format(
                 "takes `{}`, which is no earlier layer and no deep feature; the nearest is `{}`",
                 name, nearest_name(name, known)));
      }
      const auto earlier = ids_.find(layer.name + "/(" + name + ")");
      inputs.push_back(earlier != ids_.end()
                           ? earlier->second
                           : add_for(layer, "(" + name + ")", make_select(columns_.at(name)),
                                     {Model::deep_input}));
    }
    return names.empty() ? std::vector{fallback} : inputs;
  }

  /// On a small table, training may stop before it has undone the noise of random first logits.
  void start_near_constant(const Node& logits, const Label& label) {
    constexpr float kernel_share = 0.1F;
    if (!label.start_logit) return;
    model_.variables[logits.first_variable].initializer.scale *= kernel_share;
    model_.variables[logits.first_variable + 1].initializer =
        Initializer::constant(*label.start_logit);
  }

  void add_head(std::size_t index, NodeId last) {
    const HeadSpec& spec = spec_.heads[index];
    ModelHead& head = model_.heads[index];
    const LayerSpec logits{
        spec.name, {}, spec.device, make_dense(head.head->logits(), Activation::none), spec.where};
    const bool with_wide = index == 0 && model_.input.wide_units > 0;
    std::vector<NodeId> terms;
    if (model_.input.deep_width > 0 || !with_wide) {
      terms.push_back(add(logits, resolve(logits, spec.inputs, last)));
      start_near_constant(model_.nodes[terms.back()], model_.encoding.labels[index]);
    }
    if (with_wide) terms.push_back(Model::wide_input);
    if (!spec.added.empty()) {
      for (const NodeId term : resolve(logits, spec.added, last)) terms.push_back(term);
    }
    head.logits = terms.size() == 1 ? terms.front() : add_for(logits, "(sum)", make_add(), terms);
    Node& loss = model_.nodes[add_for(logits, "(loss)", make_loss_layer(head.head, spec.weight),
                                      {head.logits, Model::first_labels + index})];
    loss.is_loss = true;
    loss.loss_unit = head.head->loss_unit();
  }

  void require_all_used() const {
    std::set<NodeId> used;
    for (const Node& node : model_.nodes) used.insert(node.inputs.begin(), node.inputs.end());
    for (const LayerSpec& layer : spec_.layers) {
      if (!used.contains(ids_.at(layer.name)))
        fail(layer, "feeds nothing; name it in some `inputs`, or remove it");
    }
  }

  Model& model_;
  const ModelSpec& spec_;
  std::map<std::string, NodeId> ids_;
  std::map<std::string, std::vector<ColumnRange>> columns_;
};

void freeze_variables(Model& model) {
  Names names;
  std::set<std::string> seen;
  for (const Variable& variable : model.variables) {
    names.push_back(variable.name);
    if (seen.insert(variable.name).second) continue;
    throw InputError("two variables are named `{}`; give one of their features a `name`",
                     variable.name);
  }
  const auto frozen = select_names(model.job.model.frozen, names, "model.frozen");
  for (std::size_t i = 0; i < frozen.size(); ++i) model.variables[i].frozen = frozen[i];
  if (std::ranges::all_of(model.variables, &Variable::frozen)) {
    throw InputError("`model.frozen` matches every variable, which leaves nothing to train");
  }
}

void mark_gradients(Model& model) {
  const auto learns = [&](const auto& part) { return !model.variables[part.variable].frozen; };
  model.nodes[Model::deep_input].needs_gradient =
      std::ranges::any_of(model.input.deep, [&](auto& part) {
        return part.kind == InputPlan::DeepPart::Kind::embedding && learns(part);
      });
  model.nodes[Model::wide_input].needs_gradient = model.input.wide_units > 0;
  for (Node& node : model.nodes) {
    for (const NodeId input : node.inputs) node.needs_gradient |= model.nodes[input].needs_gradient;
    for (std::size_t v = node.first_variable; v < node.end_variable(); ++v) {
      node.needs_gradient |= !model.variables[v].frozen;
    }
  }
}

}  // namespace

Model::Model(const Job& its_job, Encoding its_encoding, std::string its_default_optimizers)
    : job(its_job),
      encoding(std::move(its_encoding)),
      default_optimizers(std::move(its_default_optimizers)),
      optimizers(complete_optimizers(job, default_optimizers)) {
  for (std::size_t i = 0; i < job.model.heads.size(); ++i) {
    const auto& custom = job.model.heads[i].custom;
    heads.push_back({custom ? custom : make_head(encoding.labels.at(i)), 0});
  }
  input = plan_input(encoding, heads.front().head->logits(), variables);
  first_dense_variable = variables.size();
  parts_.resize(first_dense_variable);
  for (std::size_t t = 0; t < input.tables.size(); ++t) {
    for (const auto& part : input.tables[t].parts) parts_[part.variable] = {t, part};
  }
  GraphBuilder(*this).build();
  require_rows_fit(*this);
  freeze_variables(*this);
  mark_gradients(*this);
}

std::optional<std::pair<std::size_t, TableSpec::Part>> Model::find_part(
    std::size_t variable) const {
  return variable < parts_.size() ? std::optional(parts_[variable]) : std::nullopt;
}

OptimizerSpec Model::optimizer_of(std::size_t variable, std::size_t replicas) const {
  const Variable& about = variables[variable];
  if (about.role == Variable::Role::statistic) return moving_average(about.momentum);
  const auto& deep = variable < first_dense_variable ? optimizers.embeddings : optimizers.layers;
  OptimizerSpec spec = (about.role == Variable::Role::wide ? optimizers.wide : deep).value();
  if (spec.scale_with_replicas) spec.schedule.rate *= static_cast<float>(replicas);
  return spec;
}

std::map<std::string, std::string> Model::signature() const {
  auto signature = input_signature(job);
  // Table rows that were never updated are not stored, but made again from the seed.
  if (!input.lookups.empty()) signature["seed"] = std::to_string(job.seed);
  // Dropout may come and go between runs, so a layer is described by what lies behind it.
  const auto behind = [&](NodeId id) {
    while (nodes[id].layer && nodes[id].layer->summary().empty()) id = nodes[id].inputs.front();
    return nodes[id].name();
  };
  for (const Node& node : nodes) {
    if (!node.layer || node.layer->summary().empty()) continue;
    Names inputs;
    for (const NodeId id : node.inputs) inputs.push_back(behind(id));
    signature["layer " + node.name()] = node.layer->summary() + ", on " + joined(inputs, " and ");
  }
  for (std::size_t v = 0; v < variables.size(); ++v) {
    const OptimizerSpec optimizer = optimizer_of(v, 1);
    Names slots;
    for (const Slot& slot : optimizer.formula->slots()) slots.push_back(slot.name);
    signature["variable " + variables[v].name] =
        fmt::format("{}, trained by {}{}{}", shape_text(variables[v].shape), optimizer.type,
                    slots.empty() ? "" : " with ", joined(slots, " and "));
  }
  return signature;
}

std::map<std::string, std::string> input_signature(const Job& job) {
  std::map<std::string, std::string> signature{{"features", job.features ? "listed" : "inferred"}};
  std::map<std::string, std::set<std::string>> by_name;
  for (const Feature& feature : job.features.value_or(std::vector<Feature>())) {
    by_name[feature.name].insert(feature.summary());
  }
  for (const auto& [name, summaries] : by_name) {
    signature["feature " + name] = joined(Names(summaries.begin(), summaries.end()), "; ");
  }
  for (const auto& [column, type] : job.data.types) {
    signature["features' type of " + column] = column_type_names()[static_cast<std::size_t>(type)];
  }
  for (const std::string& column : job.data.exclude) {
    signature["features' exclusion of " + folded(column)] = "excluded";
  }
  for (std::size_t i = 0; i < job.model.heads.size(); ++i) {
    const HeadSpec& head = job.model.heads[i];
    std::string text = fmt::format("{} on {}", head.type, lower_case(head.label));
    if (!head.classes.empty())
      text += fmt::format(", classes {} (#{:04x})", name_list(head.classes),
                          fingerprint(joined(head.classes, "\n")) >> 48U);
    if (!head.positive.empty()) text += ", positive " + head.positive;
    if (!head.standardize.value_or(true)) text += ", normalize none";
    if (head.mean) text += fmt::format(", mean {}, stddev {}", *head.mean, head.stddev.value_or(1));
    signature[fmt::format("head {}", i + 1)] = text;
  }
  return signature;
}

}  // namespace troupe
