// A model's features and layers as one ONNX graph. A categorical feature becomes ids of shape
// [examples, values], in which -1 stands for no value.

#include "model/export/onnx.hpp"

#include <numeric>
#include <set>

#include "model/export/onnx_graph.hpp"
#include "model/input/date.hpp"
#include "model/input/spelling.hpp"
#include "model/names.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {
namespace {

using Type = OnnxGraph::Type;
using Kind = InputPlan::DeepPart::Kind;

/// Whether a feature's ids come from a hash, which ONNX lacks. Its input is then those ids.
bool is_hashed(const Feature& feature) {
  if (feature.kind == FeatureKind::vocabulary) return feature.buckets > 0;
  return feature.kind == FeatureKind::hashed || feature.kind == FeatureKind::crossed;
}

std::vector<float> as_floats(const std::vector<double>& numbers) {
  return {numbers.begin(), numbers.end()};
}

/// ONNX matches text byte for byte, so it is told the usual other spellings of a value.
std::vector<std::string> other_spellings(const std::string& value, ColumnType type) {
  if (type == ColumnType::integer) {
    const std::string plain = ColumnReader({.type = type}, 0, {}).canonical(value);
    return {plain, plain + ".0"};
  }
  if (type != ColumnType::text && type != ColumnType::boolean) return {};
  std::string lower = lower_case(value);
  std::string upper = lower;
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return {upper.substr(0, 1) + lower.substr(1), upper, lower, folded(value)};
}

class Exporter {
 public:
  /// With no `trained`, the graph lacks its weights but meets all the same checks.
  Exporter(const Model& model, TrainedModel* trained, Log log)
      : model_(model), trained_(trained), log_(std::move(log)) {
    for (const Column& column : model.encoding.columns) types_[column.name] = column.type;
  }

  std::string run() {
    claim_outer_names();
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
  /// Callers know the outputs and the columns by name, so these choose first, in that order.
  void claim_outer_names() {
    for (std::size_t h = 0; h < model_.heads.size(); ++h) {
      graph_.claim_name(output_name("logits", h));
      if (model_.encoding.labels[h].classes.empty()) {
        graph_.claim_name(output_name("prediction", h));
      } else {
        graph_.claim_name(output_name("probabilities", h));
        graph_.claim_name(output_name("class", h));
      }
    }
    for (const Feature& feature : model_.encoding.features) {
      if (is_hashed(feature)) continue;
      const std::string& column = feature.columns.front();
      if (graph_.is_taken(column)) continue;
      unused_column_names_.insert(graph_.claim_name(column));
    }
  }

  std::string output_name(const std::string& what, std::size_t head) const {
    return what + model_.head_suffix(head);
  }

  const std::string& variable(std::size_t index) {
    const auto [entry, is_new] = variables_.try_emplace(index);
    if (!is_new) return entry->second;
    const Variable& about = model_.variables[index];
    if (about.size() == 0)
      throw InputError("ONNX has no growing tables, and `{}` is one; export safetensors",
                       about.name);
    if (trained_ == nullptr) return entry->second = graph_.absent_reals(about.shape, about.name);
    std::vector<float> all;
    all.reserve(about.size());
    trained_->read(index, [&](std::span<const float> values) {
      all.insert(all.end(), values.begin(), values.end());
    });
    return entry->second = graph_.reals(about.shape, all, about.name);
  }

  /// Features that read the same thing in the same form share one input.
  std::string input(const std::string& wanted, Type type, const Shape& shape,
                    const std::string& note, bool is_claimed = false) {
    std::string& name = inputs_[{wanted, shape, note}];
    if (!name.empty()) return name;
    name = is_claimed ? wanted : graph_.claim_name(wanted);
    if (name != wanted) {
      log_(fmt::format("in ONNX the name `{}` is taken, so this input is called `{}`. {}", wanted,
                       name, note));
    }
    return graph_.input(name, type, shape, note);
  }

  /// The first input that is made for a column gets the name that was claimed for it.
  std::string column_input(const Feature& feature, Type type, const Shape& shape,
                           const std::string& note) {
    const std::string& column = feature.columns.front();
    const bool is_claimed = unused_column_names_.erase(column) > 0;
    return input(column, type, shape, note, is_claimed);
  }

  std::string reals(const std::vector<double>& numbers) {
    return graph_.reals({std::ssize(numbers)}, as_floats(numbers));
  }
  std::string real(double number) { return graph_.real(static_cast<float>(number)); }

  std::string raw_numbers(const Feature& feature) {
    const Shape shape{feature.separator != 0 && !feature.is_numeric() ? -1 : feature.width};
    if (feature.part != ValuePart::whole && feature.part != ValuePart::missing) {
      const std::string& part = value_part_names()[static_cast<std::size_t>(feature.part)];
      return input(
          feature.columns.front() + "_" + part, Type::real, shape,
          fmt::format("ONNX has no calendar, so this takes the date's {}; NaN if missing.", part));
    }
    const bool is_date = types_.at(feature.columns.front()) == ColumnType::date;
    const std::string raw = column_input(feature, Type::real, shape,
                                         is_date ? "The date in Unix seconds; NaN if missing."
                                                 : "The column's own numbers; NaN if missing.");
    return feature.part == ValuePart::missing ? graph_.cast(graph_.op("IsNaN", {raw}), Type::real)
                                              : raw;
  }

  std::string signed_log(const std::string& value) {
    const std::string size =
        graph_.op("Log", {graph_.op("Add", {graph_.op("Abs", {value}), real(1)})});
    return graph_.op("Mul", {graph_.op("Sign", {value}), size});
  }

  std::string standardized(const std::string& value, const std::string& mean,
                           const std::string& scale) {
    return graph_.op("Div", {graph_.op("Sub", {value, mean}), scale});
  }

  std::string ramps(const std::string& value, const Feature& feature) {
    const std::vector<double>& knots = feature.knots;
    std::vector<double> middles;
    std::vector<double> half_widths;
    for (std::size_t i = 1; i < knots.size(); ++i) {
      middles.push_back((knots[i] + knots[i - 1]) / 2);
      half_widths.push_back((knots[i] - knots[i - 1]) / 2);
    }
    const std::string unbounded = standardized(value, reals(middles), reals(half_widths));
    const std::string ramps = graph_.op("Clip", {unbounded, real(-1), real(1)});
    return graph_.op("Mul", {ramps, real(feature.ramp_height())});
  }

  std::string numbers(const Feature& feature) {
    const std::string raw = raw_numbers(feature);
    std::string value = raw;
    if (feature.normalize == Normalization::log1p) {
      value = feature.signed_log ? signed_log(value)
                                 : graph_.op("Log", {graph_.op("Add", {value, real(1)})});
    }
    if (feature.taming) {
      value = signed_log(
          standardized(value, real(feature.taming->center), real(feature.taming->scale)));
    }
    if (!feature.mean.empty())
      value = standardized(value, reals(feature.mean), reals(feature.stddev));
    if (!feature.limits.empty()) {
      value = graph_.op("Clip", {value, real(feature.limits[0]), real(feature.limits[1])});
    }
    if (!feature.knots.empty()) value = ramps(raw, feature);
    return graph_.op("Where", {graph_.op("IsNaN", {raw}), real(0), value});
  }

  std::string vocabulary_ids(const Feature& feature) {
    std::vector<std::string> keys = feature.values;
    Shape ids(keys.size());
    std::iota(ids.begin(), ids.end(), 0);
    std::set<std::string> known(keys.begin(), keys.end());
    for (std::int64_t id = 0; id < std::ssize(feature.values); ++id) {
      for (std::string& other :
           other_spellings(feature.values[id], types_.at(feature.columns.front()))) {
        if (!known.insert(other).second) continue;
        keys.push_back(std::move(other));
        ids.push_back(id);
      }
    }
    keys.emplace_back();
    ids.push_back(-1);
    const std::string text =
        column_input(feature, Type::text, {-1}, "The column's own text; empty if missing.");
    return graph_.op("ml.LabelEncoder", {text},
                     {{"keys_strings", keys},
                      {"values_int64s", ids},
                      {"default_int64", feature.default_id.value_or(-1)}});
  }

  std::string bucket_ids(const Feature& feature) {
    const std::string raw = raw_numbers(feature);
    const std::string above =
        graph_.op("GreaterOrEqual",
                  {graph_.op("Unsqueeze", {raw, graph_.integers({2})}), reals(feature.boundaries)});
    return graph_.op("Where", {graph_.op("IsNaN", {raw}), graph_.integers({-1}),
                               graph_.sum(graph_.cast(above, Type::integer), 2, false)});
  }

  std::string identity_ids(const Feature& feature) {
    std::string raw =
        column_input(feature, Type::integer, {-1}, "The column's own ids; -1 if missing.");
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
    if (!is_hashed(feature)) return entry->second = vocabulary_ids(feature);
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
    const std::string predictions = head.to_onnx(graph_, logits);
    if (predictions.empty()) {
      log_("the head has no ONNX form, so the model ends at its logits");
    } else if (classes.empty()) {
      graph_.output(output_name("prediction", index), predictions, Type::real, {1});
    } else {
      graph_.output(output_name("probabilities", index), predictions, Type::real,
                    {std::ssize(classes)});
      Shape numbers(classes.size());
      std::iota(numbers.begin(), numbers.end(), 0);
      const std::string best = graph_.op("ArgMax", {predictions}, {{"axis", std::int64_t{1}}});
      graph_.output(output_name("class", index),
                    graph_.op("ml.LabelEncoder", {best},
                              {{"keys_int64s", numbers}, {"values_strings", classes}}),
                    Type::text, {1});
    }
    graph_.output(output_name("logits", index), logits, Type::real, {head.logits()});
  }

  const Model& model_;
  TrainedModel* trained_;
  Log log_;
  OnnxGraph graph_;
  std::map<std::string, ColumnType> types_;
  std::map<std::size_t, std::string> variables_;
  std::map<std::size_t, std::string> ids_;
  /// From the wanted name, shape and note of an input to the name that it got.
  std::map<std::tuple<std::string, Shape, std::string>, std::string> inputs_;
  /// Names that are claimed for a column whose input has not been made yet.
  std::set<std::string> unused_column_names_;
};

}  // namespace

void require_onnx_form(const Model& model) {
  Exporter(model, nullptr, [](std::string_view) {}).run();
}

std::string to_onnx(TrainedModel& trained, const Log& log) {
  return Exporter(trained.model(), &trained, log).run();
}

}  // namespace troupe
