#include "model/features/inheritance.hpp"

#include "model/features/category_features.hpp"
#include "model/features/number_features.hpp"
#include "model/names.hpp"

namespace troupe {

Inheritance::Inheritance(const Job& job, const EarlierEncoding& earlier)
    : job_(job), earlier_(earlier) {
  if (!earlier.encoding) return;
  for (const Column& column : earlier.encoding->columns) {
    old_columns_[folded(column.name)] = &column;
  }
  for (const Feature& feature : earlier.encoding->features) {
    old_features_.emplace(folded(feature.name), &feature);
    if (feature.columns.empty()) continue;
    old_by_column_.emplace(folded(feature.columns.front()), &feature);
  }
}

std::optional<Column> Inheritance::inherited_column(const std::string& name) const {
  const auto old = old_columns_.find(folded(name));
  const auto given = job_.data.given_type(name);
  if (old == old_columns_.end() || (given && given != old->second->type)) return std::nullopt;
  Column column = *old->second;
  column.name = name;
  return column;
}

const Feature* Inheritance::old_feature(const Feature& feature) const {
  const auto [first, end] = old_features_.equal_range(folded(feature.name));
  for (auto old = first; old != end; ++old) {
    const Feature& other = *old->second;
    if (other.kind == feature.kind && other.width == feature.width && other.part == feature.part) {
      return &other;
    }
  }
  return nullptr;
}

void Inheritance::inherit_scaling(Feature& feature) const {
  feature.signed_log = !earlier_.is_from_tensorflow;
  if (!feature.normalize && earlier_.is_from_tensorflow) feature.normalize = Normalization::none;
  const Feature* old = old_feature(feature);
  if (old == nullptr || !feature.mean.empty()) return;
  if (feature.normalize && feature.normalize != old->normalize.value_or(Normalization::standard)) {
    return;
  }
  feature.normalize = old->normalize;
  feature.taming = old->taming;
  feature.mean = old->mean;
  feature.stddev = old->stddev;
}

LabelFacts Inheritance::facts_of_label(std::size_t head) const {
  const std::string& column = job_.model.heads[head].label;
  LabelFacts facts{.given_type = job_.data.given_type(column),
                   .is_from_tensorflow = earlier_.is_from_tensorflow};
  if (!earlier_.encoding) return facts;
  for (const Label& old : earlier_.encoding->labels) {
    if (same_name(old.column, column)) facts.earlier = &old;
  }
  facts.keeps_earlier_classes = job_.warm_start->variables == WarmStartSpec().variables;
  return facts;
}

bool Inheritance::continues_old_table(const std::string& name) const {
  return earlier_.encoding && earlier_.encoding->is_inferred && inherited_column(name) &&
         old_by_column_.contains(folded(name));
}

InferredColumn Inheritance::continue_column(const std::string& name,
                                            const ColumnProfile& profile) const {
  InferredColumn result{inherited_column(name).value()};
  const auto [first, end] = old_by_column_.equal_range(folded(name));
  for (auto old = first; old != end; ++old) {
    Feature& feature = result.features.emplace_back(*old->second);
    feature.columns = {name};
    widen_limits(feature, profile.moments_as(result.column.type));
    if (feature.kind == FeatureKind::vocabulary && profile.counts) {
      add_new_values(feature, profile, ColumnReader(result.column, 0, job_.data.records), true);
    }
    const bool was_deep =
        feature.is_numeric() ? feature.deep : feature.indicator || feature.embedding > 0;
    if (was_deep != job_.model.layers.empty()) continue;
    // The model has changed from linear to deep, or the other way.
    feature.deep = true;
    feature.wide = feature.indicator = false;
    feature.embedding = 0;
  }
  return result;
}

}  // namespace troupe
