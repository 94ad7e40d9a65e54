#include "model/features/encoding.hpp"

#include <set>

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/names.hpp"

namespace troupe {

// Checkpoints hold these names and the numbers of the enumerations. A member added later takes its
// default when an older checkpoint lacks it.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Column, name, type, missing, never_missing, date_order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Taming, center, scale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Feature, kind, name, columns, separator, width,
                                                normalize, mean, stddev, values, buckets,
                                                boundaries, default_id, crossed_features, hash_key,
                                                deep, wide, indicator, embedding, shared, combiner,
                                                init_stddev, part, signed_log, taming, limits,
                                                knots)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Label, column, classes, mean, stddev, is_soft,
                                                may_be_missing, type, start_logit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Encoding, features, array_shape, labels,
                                                is_inferred, rows, notes, columns, float32,
                                                skips_totals, max_skipped_share)

namespace {

void require_utf8(const std::vector<std::string>& texts, const std::string& column) {
  for (const std::string& text : texts) {
    try {
      (void)nlohmann::json(text).dump();
    } catch (const nlohmann::json::type_error&) {
      throw InputError("the column {} has {}, which is not UTF-8; save the file as UTF-8",
                       in_quotes(column), in_quotes(text));
    }
  }
}

/// Format 1 had no types and read every column alike. This spells out how.
void migrate_from_format_1(Encoding& encoding) {
  std::set<std::string> names;
  for (const Feature& feature : encoding.features) {
    names.insert(feature.columns.begin(), feature.columns.end());
  }
  for (Label& label : encoding.labels) {
    names.insert(label.column);
    label.type = ColumnType::number;
  }
  for (const std::string& name : names) {
    encoding.columns.push_back({.name = name,
                                .type = ColumnType::trimmed,
                                .missing = {"NA", "N/A", "#N/A", "NaN", "null", "?"}});
  }
  encoding.float32 = true;
  encoding.skips_totals = false;
  encoding.max_skipped_share = 1;
}

}  // namespace

Encoding Encoding::from_json(const std::string& text) {
  const auto stored = nlohmann::json::parse(text);
  auto encoding = stored.get<Encoding>();
  if (!stored.contains("columns")) migrate_from_format_1(encoding);
  return encoding;
}

std::string Label::describe() const {
  if (classes.empty()) {
    return fmt::format("label `{}`: regression, mean {:.4g}, stddev {:.4g}", column, mean, stddev);
  }
  const std::string positive =
      classes.size() == 2 ? "; the positive class is " + classes.back() : "";
  return fmt::format("label `{}`: classes {}{}", column, name_list(classes), positive);
}

std::string Encoding::to_json() const {
  try {
    return nlohmann::json(*this).dump();
  } catch (const nlohmann::json::type_error&) {
    for (const Feature& feature : features) {
      require_utf8(feature.columns, feature.name);
      require_utf8(feature.values, feature.name);
    }
    for (const Label& label : labels) require_utf8(label.classes, label.column);
    throw InputError("the data has text that is not UTF-8; save the file as UTF-8");
  }
}

std::vector<std::string> Encoding::describe() const {
  constexpr std::size_t shown = 50;
  std::vector<std::string> lines;
  if (!array_shape.empty()) lines.push_back("input: arrays of shape " + shape_text(array_shape));
  for (std::size_t i = 0; i < std::min(features.size(), shown); ++i) {
    const Feature& feature = features[i];
    std::string line = fmt::format("feature {}: {}", feature.name, feature.summary());
    if (feature.columns.size() == 1) {
      const auto column = std::ranges::find(columns, feature.columns.front(), &Column::name);
      line += "; its column is " + column_type_names()[static_cast<std::size_t>(column->type)];
    }
    lines.push_back(std::move(line));
  }
  if (features.size() > shown) lines.push_back(fmt::format("and {} more", features.size() - shown));
  for (std::size_t i = 0; i < std::min(notes.size(), shown); ++i) lines.push_back(notes[i]);
  if (notes.size() > shown) lines.push_back(fmt::format("and {} more notes", notes.size() - shown));
  for (const Label& label : labels) lines.push_back(label.describe());
  return lines;
}

}  // namespace troupe
