#include "model/features/input_plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "model/error.hpp"
#include "model/features/encoder.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Kind = InputPlan::DeepPart::Kind;

constexpr std::uint64_t most_indicator_ids = 100'000;

void check_feature(const Feature& feature, const std::set<std::string>& crossable) {
  for (const auto& name : feature.crossed_features) {
    if (!crossable.contains(name)) {
      throw InputError(
          "the cross `{}` needs a vocabulary, identity or bucketized feature named `{}`",
          feature.name, name);
    }
  }
  const std::uint64_t ids = feature.id_count();
  if (feature.indicator && (ids == 0 || ids > most_indicator_ids)) {
    throw InputError("the feature `{}` has over {} ids, too many for an indicator; use `embedding`",
                     feature.name, most_indicator_ids);
  }
  if (feature.default_id && ids > 0 && static_cast<std::uint64_t>(*feature.default_id) >= ids) {
    throw InputError("the feature `{}` has {} ids, so its `default` must be less", feature.name,
                     ids);
  }
}

class Planner {
 public:
  Planner(const Encoding& encoding, std::size_t units, std::vector<Variable>& variables)
      : encoding_(encoding),
        columns_(example_columns(encoding)),
        units_(units),
        variables_(variables) {}

  InputPlan run() {
    // In order of name, so that the order in the job file changes nothing.
    std::multimap<std::string, std::size_t> by_name;
    for (std::size_t i = 0; i < encoding_.features.size(); ++i)
      by_name.emplace(sort_key(encoding_.features[i].name), i);
    std::set<std::string> crossable;
    for (const Feature& feature : encoding_.features) {
      if (feature.can_be_crossed()) crossable.insert(feature.name);
    }
    std::vector<std::size_t> wide_numbers;
    for (const auto& [name, i] : by_name) {
      const Feature& feature = encoding_.features[i];
      check_feature(feature, crossable);
      if (!feature.is_numeric()) {
        add_categorical(i);
        continue;
      }
      if (feature.deep) add_deep(Kind::numeric, feature.name, i, columns_[i], feature.numbers());
      if (feature.wide) wide_numbers.push_back(i);
    }
    const std::size_t pixels =
        encoding_.array_shape.empty() ? 0 : element_count(encoding_.array_shape);
    if (pixels > 0) add_deep(Kind::numeric, "features", 0, 0, pixels);
    if (!wide_numbers.empty() || !plan_.wide_ids.empty()) {
      add_linear_row(wide_numbers);
    }
    join_deep();
    return std::move(plan_);
  }

 private:
  /// Inferred names are spelt as one file happens to spell them.
  std::string sort_key(const std::string& name) const {
    return encoding_.is_inferred ? lower_case(name) : name;
  }

  InputPlan::DeepPart& add_deep(Kind kind, std::string name, std::size_t feature,
                                std::size_t source, std::size_t width) {
    return plan_.deep.emplace_back(
        InputPlan::DeepPart{kind, std::move(name), feature, source, width});
  }

  TableSpec::Part add_part(std::size_t table, Variable variable, std::size_t width) {
    TableSpec& spec = plan_.tables[table];
    variables_.push_back(std::move(variable));
    return spec.parts.emplace_back(TableSpec::Part{variables_.size() - 1, width, spec.width()});
  }

  std::size_t add_table(std::uint64_t rows) {
    plan_.tables.push_back({rows, {}});
    return plan_.tables.size() - 1;
  }

  std::size_t add_lookup(std::size_t feature, std::size_t table) {
    plan_.lookups.push_back({columns_[feature], table});
    return plan_.lookups.size() - 1;
  }

  std::size_t embedding_table(const Feature& feature) {
    const auto known = shared_tables_.find(feature.shared);
    if (known != shared_tables_.end()) {
      const TableSpec& spec = plan_.tables[known->second];
      if (spec.rows != feature.id_count() || std::cmp_not_equal(spec.width(), feature.embedding)) {
        throw InputError("the features that share `{}` need the same ids and the same `embedding`",
                         feature.shared);
      }
      return known->second;
    }
    const std::size_t table = add_table(feature.id_count());
    if (!feature.shared.empty()) shared_tables_[feature.shared] = table;
    const std::string name =
        feature.shared.empty() ? feature.embedding_name() : feature.shared + "_shared_embedding";
    const float stddev =
        feature.init_stddev.value_or(1 / std::sqrt(static_cast<float>(feature.embedding)));
    add_part(table,
             {"dnn/input_from_feature_columns/input_layer/" + name + "/embedding_weights",
              {static_cast<std::int64_t>(feature.id_count()), feature.embedding},
              {Initializer::Kind::truncated_normal, stddev}},
             feature.embedding);
    return table;
  }

  Variable linear_weights(const std::string& name, std::uint64_t rows) const {
    return {"linear/linear_model/" + name + "/weights",
            {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(units_)},
            Initializer::constant(0),
            Variable::Role::wide};
  }

  void add_categorical(std::size_t i) {
    const Feature& feature = encoding_.features[i];
    if (feature.indicator) {
      // Estimator feeds buckets to the deep part under their own name.
      const bool bare = feature.kind == FeatureKind::bucketized;
      add_deep(Kind::indicator, feature.name + (bare ? "" : "_indicator"), i, columns_[i],
               feature.id_count());
    }
    std::optional<std::size_t> lookup;
    if (feature.embedding > 0) {
      const std::size_t table = embedding_table(feature);
      lookup = add_lookup(i, table);
      add_deep(Kind::embedding, feature.embedding_name(), i, *lookup, feature.embedding).variable =
          plan_.tables[table].parts.front().variable;
    }
    if (!feature.wide) return;
    if (!lookup || !feature.shared.empty()) lookup = add_lookup(i, add_table(feature.id_count()));
    const auto part = add_part(plan_.lookups[*lookup].table,
                               linear_weights(feature.name, feature.id_count()), units_);
    plan_.wide_ids.push_back({i, *lookup, 0, part.variable, part.offset});
  }

  void add_linear_row(const std::vector<std::size_t>& numeric_features) {
    plan_.wide_units = units_;
    const std::size_t table = add_table(1);
    add_part(table,
             {"linear/linear_model/bias_weights",
              {static_cast<std::int64_t>(units_)},
              Initializer::constant(0),
              Variable::Role::wide},
             units_);
    for (const std::size_t i : numeric_features) {
      const Feature& feature = encoding_.features[i];
      const std::size_t count = feature.numbers();
      const auto part = add_part(table, linear_weights(feature.name, count), count * units_);
      plan_.wide_numbers.push_back({i, columns_[i], count, part.variable, part.offset});
    }
  }

  void join_deep() {
    std::ranges::stable_sort(plan_.deep, {}, [&](const auto& part) { return sort_key(part.name); });
    const auto twin = std::ranges::adjacent_find(plan_.deep, {}, &InputPlan::DeepPart::name);
    if (twin != plan_.deep.end()) {
      throw InputError("two features are named `{}`; remove one or give it a `name`", twin->name);
    }
    for (auto& part : plan_.deep) {
      part.first = plan_.deep_width;
      plan_.deep_width += part.width;
    }
  }

  const Encoding& encoding_;
  std::vector<std::size_t> columns_;
  std::size_t units_;
  std::vector<Variable>& variables_;
  std::map<std::string, std::size_t> shared_tables_;
  InputPlan plan_;
};

}  // namespace

InputPlan plan_input(const Encoding& encoding, std::size_t units,
                     std::vector<Variable>& variables) {
  return Planner(encoding, units, variables).run();
}

}  // namespace troupe
