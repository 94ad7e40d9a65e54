#include "model/features/encoding_draft.hpp"

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {

void EncodingDraft::add_column(Column column, const Names& listed) {
  const ColumnReader reader({.missing = usual_missing_markers(ColumnType::number)}, 0, {});
  const ColumnReader job_reader({}, 0, job.data.records);
  for (const std::string& value : listed) {
    if (reader.is_marker(value) || job_reader.is_marker(value))
      column.never_missing.push_back(value);
  }
  if (column_places_.try_emplace(column.name, encoding.columns.size()).second) {
    encoding.columns.push_back(std::move(column));
  }
}

const Column& EncodingDraft::column_named(const std::string& name) const {
  return encoding.columns[column_places_.at(name)];
}

void EncodingDraft::require_known(const Names& named, const Names& columns, const char* key) {
  std::set<std::string> known;
  for (const std::string& column : columns) known.insert(folded(column));
  for (const std::string& name : named) {
    if (known.contains(folded(name))) continue;
    throw InputError("`{}` has {}, which is no column that the job reads; the nearest is {}", key,
                     in_quotes(name), in_quotes(nearest_name(name, columns)));
  }
}

void EncodingDraft::require_typed_are_known(const Names& columns) const {
  Names typed;
  for (const auto& entry : job.data.types) typed.push_back(entry.first);
  require_known(typed, columns, "data.types");
}

bool needs_scale(const Feature& feature) {
  return feature.is_numeric() && feature.mean.empty() && feature.knots.empty() &&
         feature.normalize.value_or(Normalization::standard) == Normalization::standard;
}

void measure_scale(Feature& feature, const ColumnProfile& profile, ColumnType type) {
  if (feature.part != ValuePart::whole) {
    feature.normalize = Normalization::none;
    return;
  }
  std::vector<Moments> all = profile.later_numbers;
  all.insert(all.begin(), profile.moments_as(type));
  all.resize(feature.width);
  for (const Moments& moments : all) {
    feature.mean.push_back(moments.mean);
    feature.stddev.push_back(moments.stddev());
  }
}

}  // namespace troupe
