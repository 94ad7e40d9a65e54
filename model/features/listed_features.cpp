#include "model/features/listed_features.hpp"

#include "model/error.hpp"
#include "model/features/category_features.hpp"
#include "model/features/vocabulary.hpp"
#include "model/input/vocabulary_file.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Enough to tell a column's type.
constexpr std::size_t glanced_values = 500;

bool reads_numbers(const Feature& feature) {
  return feature.is_numeric() || feature.kind == FeatureKind::bucketized;
}

bool takes_date_part(const Feature& feature) {
  return feature.part != ValuePart::whole && feature.part != ValuePart::missing;
}

}  // namespace

void ListedFeatures::ask() {
  draft_.encoding.features = *draft_.job.features;
  for (Feature& feature : draft_.encoding.features) {
    if (feature.is_numeric()) draft_.source.inherit_scaling(feature);
    for (const std::string& column : feature.columns) note_use(feature, column);
    const bool needs_values = feature.kind == FeatureKind::vocabulary && feature.values.empty();
    if (!needs_values && !needs_scale(feature)) continue;
    const std::string& column = feature.columns.front();
    const auto [asked, is_new] =
        asked_.try_emplace({column, feature.separator}, draft_.pass.columns.size());
    if (is_new) {
      draft_.pass.columns.push_back(
          {.name = column, .separator = feature.separator, .type = data_.given_type(column)});
    }
    if (needs_values) draft_.pass.columns[asked->second].max_values = max_listed_values;
    draft_.needs_pass = true;
  }
  Names read(draft_.labels.begin(), draft_.labels.end());
  read.push_back(data_.weight);
  for (const auto& [name, use] : uses_) {
    read.push_back(name);
    const ColumnQuestion* asked = question_on(name, use);
    const bool is_counted = asked != nullptr && asked->max_values > 0;
    if (!use.as_categories || is_counted || known_column(name, use)) continue;
    glanced_[name] = glance_.columns.size();
    glance_.columns.push_back(
        {.name = name, .separator = use.separator, .max_values = glanced_values});
  }
  draft_.require_typed_are_known(read);
}

void ListedFeatures::glance(const InferenceInput& input) {
  glance_.is_glance = true;
  if (!glance_.columns.empty()) glimpse_ = run_survey(glance_, input.paths(), data_);
}

void ListedFeatures::add() {
  for (const auto& [name, use] : uses_) draft_.add_column(listed_column(name, use), use.listed);
  for (Feature& feature : draft_.encoding.features) {
    if (feature.columns.empty()) continue;
    const Column& column = draft_.column_named(feature.columns.front());
    const ColumnProfile* profile = profile_of(column.name, feature.separator);
    const ColumnReader reader(column, 0, data_.records);
    if (needs_scale(feature)) {
      measure_scale(feature, *profile, column.type);
      const std::uint64_t good = profile->numbers + profile->truths + profile->spelt_dates;
      draft_.has_bad_cells |= good < profile->filled();
    }
    if (feature.kind != FeatureKind::vocabulary) continue;
    if (feature.values.empty()) {
      measure_values(feature, column, *profile, reader);
    } else if (Vocabulary(feature.values, reader).size() < feature.values.size()) {
      throw InputError(
          "some values of the feature `{}` are one value in a column of type {}; remove the "
          "repeats, or make the column `exact` in `data.types`",
          feature.name, column_type_names()[static_cast<std::size_t>(column.type)]);
    }
  }
}

void ListedFeatures::note_use(const Feature& feature, const std::string& column) {
  // A model that is given its label learns nothing else, and scores perfectly until it is used.
  if (draft_.labels.contains(folded(column))) {
    throw InputError("the feature `{}` reads the label {}, which a prediction lacks; remove it",
                     feature.name, in_quotes(column));
  }
  ColumnUse& use = uses_[column];
  use.as_numbers |= reads_numbers(feature);
  use.as_date |= takes_date_part(feature);
  use.as_ids |= feature.kind == FeatureKind::identity;
  const bool is_category = !reads_numbers(feature) && feature.kind != FeatureKind::identity;
  if (!use.as_categories) use.separator = feature.separator;
  use.as_categories |= is_category;
  if (feature.values.size() > use.listed.size()) use.listed = feature.values;
}

const ColumnQuestion* ListedFeatures::question_on(const std::string& name,
                                                  const ColumnUse& use) const {
  const auto asked = asked_.find({name, use.separator});
  return asked == asked_.end() ? nullptr : &draft_.pass.columns[asked->second];
}

std::optional<Column> ListedFeatures::known_column(const std::string& name,
                                                   const ColumnUse& use) const {
  if (auto inherited = draft_.source.inherited_column(name)) return inherited;
  std::optional<ColumnType> type = data_.given_type(name);
  if (!type && use.as_date) type = ColumnType::date;
  if (!type && draft_.source.is_from_tensorflow())
    type = type_that_separates(use.listed, ColumnType::trimmed);
  if (!type && !use.as_categories) type = use.as_ids ? ColumnType::integer : ColumnType::number;
  if (!type) return std::nullopt;
  const bool holds_numbers = use.as_numbers || use.as_ids;
  return Column{name, *type, usual_missing_markers(holds_numbers ? ColumnType::number : *type)};
}

const ColumnProfile* ListedFeatures::profile_of(const std::string& name, char separator) const {
  const auto asked = asked_.find({name, separator});
  return asked == asked_.end() ? nullptr : &draft_.survey.columns[asked->second];
}

Column ListedFeatures::listed_column(const std::string& name, const ColumnUse& use) const {
  const ColumnProfile* profile = profile_of(name, use.separator);
  if (auto known = known_column(name, use)) {
    const bool is_open = known->type == ColumnType::number && !data_.given_type(name);
    if (is_open && profile != nullptr && profile->spelt_dates > 0 && holds_dates(*profile)) {
      known->type = ColumnType::date;
    }
    if (profile != nullptr && known->date_order == DateOrder::unknown) {
      known->date_order = profile->date_order;
      if (known->type == ColumnType::date) known->usual_year = profile->usual_year();
    }
    return *known;
  }
  if (glanced_.contains(name)) profile = &glimpse_.columns[glanced_.at(name)];
  if (use.separator != 0) refuse_weighted_values(name, *profile);
  const ColumnType type = type_that_separates(use.listed, category_type(*profile));
  return {.name = name,
          .type = type,
          .missing = missing_markers(use.as_numbers ? ColumnType::number : type, *profile),
          .date_order = profile->date_order};
}

void ListedFeatures::measure_values(Feature& feature, const Column& column,
                                    const ColumnProfile& profile, const ColumnReader& reader) {
  if (const Feature* old = draft_.source.old_feature(feature)) feature.values = old->values;
  add_new_values(feature, profile, reader, false);
  if (feature.values.empty()) throw InputError("the column {} is empty", in_quotes(column.name));
  std::string note = note_on_spellings(column, profile, reader);
  if (!note.empty()) draft_.encoding.notes.push_back(std::move(note));
}

}  // namespace troupe
