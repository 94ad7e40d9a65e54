// A model's features and layers as one ONNX graph. A categorical feature becomes ids of shape
// [examples, values], in which -1 stands for no value.

#include <numeric>

#include "model/export/export.hpp"
#include "model/export/onnx_graph.hpp"
#include "model/names.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {
namespace {

using Type = OnnxGraph::Type;
using Kind = InputPlan::DeepPart::Kind;

class Exporter {
 public:
  Exporter(TrainedModel& trained, const Log& log)
      : trained_(trained), model_(trained.model()), log_(log) {}

  std::string run() {
    std::vector<std::string> values(model_.nodes.size());
    if (model_.input.deep_width > 0) values[Model::deep_input] = deep_input();
    if (model_.input.wide_units > 0) values[Model::wide_input] = wide_input();
    for (NodeId id = model_.first_layer(); id < model_.nodes.size(); ++id) {
      const Node& node = model_.nodes[id];
      if (node.is_loss) continue;
      OnnxInputs from{node.declared.inputs};
      for (const NodeId input : node.inputs) from.inputs.push_back(values[input]);
      for (std::size_t v = node.first_variable; v < node.end_variable(); ++v)
        from.variables.push_back(variable(v));
      values[id] = node.layer->to_onnx(graph_, from);
      if (values[id].empty())
        throw InputError("the layer `{}` has no ONNX form; export safetensors", node.name());
    }
    for (std::size_t h = 0; h < model_.heads.size(); ++h)
      add_outputs(h, values[model_.heads[h].logits]);
    return graph_.finish();
  }

 private:
  const std::string& variable(std::size_t index) {
    const auto [entry, is_new] = variables_.try_emplace(index);
    if (!is_new) return entry->second;
    const Variable& about = model_.variables[index];
    if (about.size() == 0)
      throw InputError("ONNX has no growing tables, and `{}` is one; export safetensors",
                       about.name);
    if (about.size() >> 29U != 0)
      throw InputError("`{}` is over the 2 GB that an ONNX file can hold; export safetensors",
                       about.name);
    std::vector<float> all;
    all.reserve(about.size());
    trained_.read(index, [&](std::span<const float> values) {
      all.insert(all.end(), values.begin(), values.end());
    });
    return entry->second = graph_.reals(about.shape, all, about.name);
  }

  /// Features on one column share its input.
  std::string input(const std::string& name, Type type, const Shape& shape,
                    const std::string& note) {
    const auto [entry, is_new] = inputs_.try_emplace(name, type, shape);
    if (is_new) return graph_.input(name, type, shape, note);
    return entry->second == std::pair(type, shape) ? name : input(name + "_", type, shape, note);
  }

  std::string raw_numbers(const Feature& feature) {
    return input(feature.columns.front(), Type::real,
                 {feature.separator != 0 && !feature.is_numeric() ? -1 : feature.width},
                 "The column's own numbers; NaN if missing.");
  }

  std::string numbers(const Feature& feature) {
    const std::string raw = raw_numbers(feature);
    std::string value = raw;
    if (!feature.mean.empty()) {
      value =
          graph_.op("Div", {graph_.op("Sub", {raw, graph_.reals({feature.width}, feature.mean)}),
                            graph_.reals({feature.width}, feature.stddev)});
    } else if (feature.normalize == Normalization::log1p) {
      value = graph_.op("Log", {graph_.op("Add", {raw, graph_.real(1)})});
    }
    return graph_.op("Where", {graph_.op("IsNaN", {raw}), graph_.real(0), value});
  }

  std::string vocabulary_ids(const Feature& feature) {
    std::vector<std::string> keys = feature.values;
    Shape ids(keys.size());
    std::iota(ids.begin(), ids.end(), 0);
    keys.emplace_back();
    ids.push_back(-1);
    const std::string text = input(feature.columns.front(), Type::text, {-1},
                                   "The column's own text; empty if missing.");
    return graph_.op("ml.LabelEncoder", {text},
                     {{"keys_strings", keys},
                      {"values_int64s", ids},
                      {"default_int64", feature.default_id.value_or(-1)}});
  }

  std::string bucket_ids(const Feature& feature) {
    const std::string raw = raw_numbers(feature);
    const std::string above = graph_.op(
        "GreaterOrEqual", {graph_.op("Unsqueeze", {raw, graph_.integers({2})}),
                           graph_.reals({std::ssize(feature.boundaries)}, feature.boundaries)});
    return graph_.op("Where", {graph_.op("IsNaN", {raw}), graph_.integers({-1}),
                               graph_.sum(graph_.cast(above, Type::integer), 2, false)});
  }

  std::string identity_ids(const Feature& feature) {
    std::string raw =
        input(feature.columns.front(), Type::integer, {-1}, "The column's own ids; -1 if missing.");
    if (!feature.default_id) return raw;
    const std::string wild =
        graph_.op("Or", {graph_.op("Less", {raw, graph_.integers({-1})}),
                         graph_.op("GreaterOrEqual", {raw, graph_.integers({feature.buckets})})});
    return graph_.op("Where", {wild, graph_.integers({*feature.default_id}), raw});
  }

  const std::string& ids(std::size_t index) {
    const auto [entry, is_new] = ids_.try_emplace(index);
    if (!is_new) return entry->second;
    const Feature& feature = model_.encoding.features[index];
    if (feature.kind == FeatureKind::bucketized) return entry->second = bucket_ids(feature);
    if (feature.kind == FeatureKind::identity) return entry->second = identity_ids(feature);
    if (feature.buckets == 0) return entry->second = vocabulary_ids(feature);
    const std::string note =
        fmt::format("bucket ids from 0 to {}, or -1 for none", feature.id_count() - 1);
    entry->second = input(feature.name + "_ids", Type::integer, {-1},
                          "ONNX cannot hash as TensorFlow does, so this takes " + note + ".");
    log_(fmt::format("ONNX cannot hash: the input `{}` takes {}", entry->second, note));
    return entry->second;
  }

  /// [examples, values, 1]: 1 where there is an id.
  std::string presence(const std::string& values) {
    const std::string there =
        graph_.cast(graph_.op("GreaterOrEqual", {values, graph_.integers({0})}), Type::real);
    return graph_.op("Unsqueeze", {there, graph_.integers({2})});
  }

  /// Gather takes -1 for the last row, which the mask then removes.
  std::string look_up(std::size_t feature, std::size_t table, Combiner combiner) {
    const std::string& rows = variable(table);
    const std::string mask = presence(ids(feature));
    std::string total =
        graph_.sum(graph_.op("Mul", {graph_.op("Gather", {rows, ids(feature)}), mask}), 1, false);
    if (combiner == Combiner::sum) return total;
    const std::string count = graph_.op("Max", {graph_.sum(mask, 1, false), graph_.real(1)});
    return graph_.op("Div",
                     {total, combiner == Combiner::mean ? count : graph_.op("Sqrt", {count})});
  }

  std::string indicator(std::size_t feature, std::size_t width) {
    Shape all(width);
    std::iota(all.begin(), all.end(), 0);
    const std::string hits = graph_.op(
        "Equal",
        {graph_.op("Unsqueeze", {ids(feature), graph_.integers({2})}), graph_.integers(all)});
    return graph_.sum(graph_.cast(hits, Type::real), 1, false);
  }

  std::string deep_input() {
    if (!model_.encoding.array_shape.empty()) {
      return graph_.flatten(input("images", Type::real, model_.encoding.array_shape,
                                  "As in training, where bytes are divided by 255."));
    }
    std::vector<std::string> parts;
    for (const auto& part : model_.input.deep) {
      const Feature& feature = model_.encoding.features[part.feature];
      if (part.kind == Kind::numeric) parts.push_back(numbers(feature));
      if (part.kind == Kind::embedding)
        parts.push_back(look_up(part.feature, part.variable, feature.combiner));
      if (part.kind == Kind::indicator) parts.push_back(indicator(part.feature, part.width));
    }
    return graph_.join(parts);
  }

  std::string wide_input() {
    const InputPlan& plan = model_.input;
    std::vector<std::string> terms;
    terms.reserve(plan.wide_numbers.size() + plan.wide_ids.size() + 1);
    for (const auto& part : plan.wide_numbers) {
      terms.push_back(graph_.op(
          "MatMul", {numbers(model_.encoding.features[part.feature]), variable(part.variable)}));
    }
    for (const auto& part : plan.wide_ids)
      terms.push_back(look_up(part.feature, part.variable, Combiner::sum));
    terms.push_back(variable(plan.tables[plan.linear_table()].parts.front().variable));
    return graph_.op("Sum", terms);
  }

  void add_outputs(std::size_t index, const std::string& logits) {
    const Head& head = *model_.heads[index].head;
    const auto& classes = model_.encoding.labels[index].classes;
    const std::string suffix =
        model_.heads.size() > 1 ? "/" + model_.job.model.heads[index].name : "";
    const std::string predictions = head.to_onnx(graph_, logits);
    if (predictions.empty()) {
      log_("the head has no ONNX form, so the model ends at its logits");
    } else if (classes.empty()) {
      graph_.output("prediction" + suffix, predictions, Type::real, {1});
    } else {
      graph_.output("probabilities" + suffix, predictions, Type::real, {std::ssize(classes)});
      Shape numbers(classes.size());
      std::iota(numbers.begin(), numbers.end(), 0);
      const std::string best = graph_.op("ArgMax", {predictions}, {{"axis", std::int64_t{1}}});
      graph_.output("class" + suffix,
                    graph_.op("ml.LabelEncoder", {best},
                              {{"keys_int64s", numbers}, {"values_strings", classes}}),
                    Type::text, {1});
    }
    graph_.output("logits" + suffix, logits, Type::real, {head.logits()});
  }

  TrainedModel& trained_;
  const Model& model_;
  const Log& log_;
  OnnxGraph graph_;
  std::map<std::size_t, std::string> variables_;
  std::map<std::size_t, std::string> ids_;
  std::map<std::string, std::pair<Type, Shape>> inputs_;
};

}  // namespace

std::string to_onnx(TrainedModel& trained, const Log& log) { return Exporter(trained, log).run(); }

}  // namespace troupe
