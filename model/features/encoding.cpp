#include "model/features/encoding.hpp"

#include <set>

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/names.hpp"

namespace troupe {

// Checkpoints hold these names and the numbers of the enumerations. A member that a checkpoint
// lacks takes its default, so the defaults belong to the format too.
namespace {

template <class Visit>
void each_member_of_feature(Visit visit) {
  visit("kind", &Feature::kind);
  visit("name", &Feature::name);
  visit("columns", &Feature::columns);
  visit("separator", &Feature::separator);
  visit("width", &Feature::width);
  visit("normalize", &Feature::normalize);
  visit("mean", &Feature::mean);
  visit("stddev", &Feature::stddev);
  visit("values", &Feature::values);
  visit("buckets", &Feature::buckets);
  visit("boundaries", &Feature::boundaries);
  visit("default_id", &Feature::default_id);
  visit("crossed_features", &Feature::crossed_features);
  visit("hash_key", &Feature::hash_key);
  visit("deep", &Feature::deep);
  visit("wide", &Feature::wide);
  visit("indicator", &Feature::indicator);
  visit("embedding", &Feature::embedding);
  visit("shared", &Feature::shared);
  visit("combiner", &Feature::combiner);
  visit("init_stddev", &Feature::init_stddev);
  visit("part", &Feature::part);
  visit("signed_log", &Feature::signed_log);
  visit("taming", &Feature::taming);
  visit("limits", &Feature::limits);
  visit("knots", &Feature::knots);
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Taming, center, scale)

// A table may have 200,000 columns, so what is usual about each is left out.
static void to_json(nlohmann::json& stored, const Feature& feature) {
  const Feature blank;
  stored = nlohmann::json::object();
  each_member_of_feature([&](const char* key, auto member) {
    if (feature.*member != blank.*member) stored[key] = feature.*member;
  });
}

static void from_json(const nlohmann::json& stored, Feature& feature) {
  each_member_of_feature([&](const char* key, auto member) {
    if (stored.contains(key))
      feature.*member = stored[key].get<std::decay_t<decltype(feature.*member)>>();
  });
}

static void to_json(nlohmann::json& stored, const std::vector<Column>& columns) {
  stored = nlohmann::json::array();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    auto& entry = stored.emplace_back(nlohmann::json{{"name", column.name}, {"type", column.type}});
    if (i == 0 || column.missing != columns[i - 1].missing) entry["missing"] = column.missing;
    if (!column.never_missing.empty()) entry["never_missing"] = column.never_missing;
    if (column.date_order != DateOrder::unknown) entry["date_order"] = column.date_order;
    if (column.usual_year != default_usual_year) entry["usual_year"] = column.usual_year;
  }
}

static void from_json(const nlohmann::json& stored, std::vector<Column>& columns) {
  std::vector<std::string> missing;  // A column without its own has that of the one before.
  for (const auto& entry : stored) {
    if (entry.contains("missing")) entry["missing"].get_to(missing);
    columns.push_back({.name = entry.at("name"),
                       .type = entry.at("type"),
                       .missing = missing,
                       .never_missing = entry.value("never_missing", std::vector<std::string>()),
                       .date_order = entry.value("date_order", DateOrder::unknown),
                       .usual_year = entry.value("usual_year", default_usual_year)});
  }
}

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
