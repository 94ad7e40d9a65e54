#include "model/features/feature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/input/vocabulary_file.hpp"
#include "model/job/section.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr Range bucket_range{1, 1e15};

void read_numeric(Section& section, Feature& feature) {
  section.read("width", feature.width, "Numbers in each cell.", {1, 1e6});
  Normalization normalize = Normalization::standard;
  if (section.choose("normalize", normalize, normalization_names(),
                     "How the numbers are scaled.")) {
    feature.normalize = normalize;
  }
  section.read("mean", feature.mean, "With `stddev`, spares the pass that measures them.");
  section.read("stddev", feature.stddev, "See `mean`.", above_zero);
  const bool given = !feature.mean.empty() || !feature.stddev.empty();
  section.check(!given || (std::ssize(feature.mean) == feature.width &&
                           std::ssize(feature.stddev) == feature.width &&
                           normalize == Normalization::standard),
                "mean", "needs `stddev`, one of each for every number, and `normalize: standard`");
  if (given) feature.normalize = normalize;
  section.read("deep", feature.deep, "Whether it feeds the deep part.");
}

void read_vocabulary(Section& section, Feature& feature) {
  const bool listed = section.read(
      "values", feature.values, "The values, in order of id. Left out: all in the training data.");
  std::string path;
  if (section.read_path("file", path, "A file with one value on each line.")) {
    section.check(!listed, "file", "and `values` exclude each other");
    feature.values = read_vocabulary_file(path);
  }
  std::set<std::string_view> seen;
  for (const auto& value : feature.values) {
    if (seen.insert(value).second) continue;
    section.check(false, listed ? "values" : "file", "has " + in_quotes(value) + " twice");
  }
  section.read("oov_buckets", feature.buckets, "Hash buckets for unknown values.", {0, 1e15});
}

void read_buckets(Section& section, Feature& feature) {
  bool growing = false;
  const bool sized =
      section.read("buckets", feature.buckets, "How many ids there are.", bucket_range);
  section.read("growing", growing, "In place of `buckets`: a row for each 64-bit id that is seen.");
  section.check(sized != growing, "buckets", "or `growing: true` is needed, and not both");
}

void read_boundaries(Section& section, Feature& feature) {
  auto& boundaries = feature.boundaries;
  section.require("boundaries", boundaries, "A value equal to one goes to the bucket above it.");
  section.check(!boundaries.empty() && std::ranges::adjacent_find(
                                           boundaries, std::greater_equal()) == boundaries.end(),
                "boundaries", "must rise strictly");
}

void read_cross(Section& section, Feature& feature) {
  section.read("columns", feature.columns, "The columns whose text is crossed.");
  section.read("features", feature.crossed_features,
               "Vocabulary, identity or bucketized features whose ids are crossed.");
  section.check(feature.columns.size() + feature.crossed_features.size() >= 2, "columns",
                "and `features` must name two or more things to cross");
  section.read("hash_key", feature.hash_key, "Where the hash starts.");
  // A bucketized feature's name can mean nothing else, so it may stand among the columns.
  const auto raw = std::ranges::stable_partition(
      feature.columns, [](const std::string& name) { return name.ends_with("_bucketized"); });
  feature.crossed_features.insert(feature.crossed_features.begin(), feature.columns.begin(),
                                  raw.begin());
  feature.columns.erase(feature.columns.begin(), raw.begin());
}

void read_categorical(Section& section, Feature& feature) {
  const FeatureKind kind = feature.kind;
  if (kind == FeatureKind::vocabulary) {
    read_vocabulary(section, feature);
  } else if (kind == FeatureKind::bucketized) {
    read_boundaries(section, feature);
  } else {
    read_buckets(section, feature);
  }
  if (kind == FeatureKind::crossed) read_cross(section, feature);
  if (kind == FeatureKind::vocabulary || kind == FeatureKind::identity) {
    section.read("default", feature.default_id, "The id of a value that has none.", at_least(0));
    section.check(!feature.default_id || kind == FeatureKind::identity || feature.buckets == 0,
                  "default", "and `oov_buckets` exclude each other");
  }
  section.read("embedding", feature.embedding, "Feeds the deep part a learned vector this long.",
               {1, 65536});
  section.read("indicator", feature.indicator, "Feeds the deep part a count for each id.");
  section.read("shared", feature.shared, "Features with the same word here share one embedding.");
  section.check(feature.shared.empty() || feature.embedding > 0, "shared", "needs `embedding`");
  section.choose("combiner", feature.combiner, combiner_names(), "Joins a cell's embeddings.");
  section.read("init_stddev", feature.init_stddev,
               "Of the embedding's start. Left out: one over the root of its length.", at_least(0));
}

/// Checkpoints hold summaries that were written from floats.
std::vector<float> as_floats(const std::vector<double>& numbers) {
  return {numbers.begin(), numbers.end()};
}

std::string derived_name(const Feature& feature) {
  const std::string part = feature.part == ValuePart::whole
                               ? ""
                               : "_" + value_part_names()[static_cast<std::size_t>(feature.part)];
  if (feature.kind == FeatureKind::bucketized)
    return feature.columns.front() + part + "_bucketized";
  std::vector<std::string> keys = feature.columns;
  keys.insert(keys.end(), feature.crossed_features.begin(), feature.crossed_features.end());
  std::ranges::sort(keys);
  return joined(keys, "_X_") + part;
}

}  // namespace

const std::vector<std::string>& feature_kind_names() {
  static const std::vector<std::string> names{"numeric",    "vocabulary", "hashed",
                                              "bucketized", "identity",   "crossed"};
  return names;
}

const std::vector<std::string>& normalization_names() {
  static const std::vector<std::string> names{"standard", "log1p", "none"};
  return names;
}

const std::vector<std::string>& value_part_names() {
  static const std::vector<std::string> names{"whole",   "month", "day",
                                              "weekday", "hour",  "missing"};
  return names;
}

double Feature::ramp_height() const {
  // Many ramps of full height would drown out the columns that have few.
  return std::pow(static_cast<double>(numbers()), -0.3);
}

double signed_log1p(double value) {
  // Thrice as fast as std::log1p, and as exact once it is a float.
  return std::copysign(std::log(1 + std::abs(value)), value);
}

double Taming::apply(double value) const { return signed_log1p((value - center) / scale); }

const std::vector<std::string>& combiner_names() {
  static const std::vector<std::string> names{"mean", "sum", "sqrtn"};
  return names;
}

std::uint64_t Feature::id_count() const {
  return kind == FeatureKind::bucketized ? boundaries.size() + 1 : values.size() + buckets;
}

std::string Feature::embedding_name() const {
  return name + (shared.empty() ? "_embedding" : "_shared_embedding");
}

std::string Feature::summary() const {
  std::string text = feature_kind_names()[static_cast<std::size_t>(kind)];
  const auto add = [&](bool wanted, std::string_view words, const auto& value) {
    if (wanted) text += fmt::format(", {}{}", words, value);
  };
  const auto scaling = normalize.value_or(Normalization::standard);
  add(name != joined(columns, ", "), "of ", joined(columns, " and "));
  add(!crossed_features.empty(), "of the ids of ", joined(crossed_features, " and "));
  add(separator != 0, "split at ", separator);
  add(part != ValuePart::whole, "part ", value_part_names()[static_cast<std::size_t>(part)]);
  add(width > 1, "width ", width);
  add(!knots.empty(), "", fmt::format("{} ramps", numbers()));
  add(taming.has_value(), "heavy tail tamed", "");
  add(scaling != Normalization::standard, "normalize ",
      normalization_names()[static_cast<std::size_t>(scaling)]);
  add(!mean.empty(), "mean ", fmt::format("{:.4g}", fmt::join(as_floats(mean), " ")));
  add(!stddev.empty(), "stddev ", fmt::format("{:.4g}", fmt::join(as_floats(stddev), " ")));
  add(!values.empty(), "",
      fmt::format("{} values (#{:04x})", values.size(), fingerprint(joined(values, "\n")) >> 48U));
  add(buckets > 0, "buckets ", buckets);
  add(!boundaries.empty(), "boundaries ", fmt::to_string(fmt::join(as_floats(boundaries), " ")));
  add(default_id.has_value(), "default ", default_id.value_or(0));
  add(hash_key != Feature().hash_key, "hash key ", hash_key);
  add(embedding > 0, "embedding ", embedding);
  add(init_stddev.has_value(), "init_stddev ", init_stddev.value_or(0));
  add(!shared.empty(), "shared as ", shared);
  add(combiner != Combiner::mean, "combiner ",
      combiner_names()[static_cast<std::size_t>(combiner)]);
  add(indicator, "indicator", "");
  add(wide, "wide", "");
  add(is_numeric() && !deep, "not deep", "");
  return text;
}

void read_features(Section& section, std::vector<Feature>& features) {
  const auto& kinds = feature_kind_names();
  Feature feature;
  section.by_type(kinds, "", "What kind of feature it is.", [&](const std::string& type) {
    feature.kind = static_cast<FeatureKind>(std::ranges::find(kinds, type) - kinds.begin());
    if (feature.kind != FeatureKind::crossed) {
      section.require("column", feature.columns, "A column, or several to treat alike.");
    }
    if (feature.is_numeric() || feature.kind == FeatureKind::bucketized) {
      section.choose("part", feature.part, value_part_names(),
                     "Of a date, or `missing` for 1 where the cell is. Monday is weekday 0.");
    }
    feature.is_numeric() ? read_numeric(section, feature) : read_categorical(section, feature);
  });
  section.read("wide", feature.wide, "Whether it feeds the linear part.");
  std::string separator;
  section.read("separator", separator, "The character between the values of a multi-valued cell.");
  section.check(separator.size() <= 1, "separator", "should be one character");
  if (!separator.empty()) feature.separator = separator.front();
  std::string name;
  section.read("name", name, "Left out: the name that Estimator gives it.");

  const bool crossed = feature.kind == FeatureKind::crossed;
  const std::vector<std::string> columns = feature.columns;
  const bool is_huge = !crossed && columns.size() * feature.values.size() > max_listed_values;
  section.check(!is_huge, "column", "times its values is over 10 million; use a `hashed` feature");
  if (is_huge) return;
  section.check(name.empty() || crossed || columns.size() == 1, "name", "fits only one column");
  for (std::size_t i = 0; i < (crossed ? 1 : columns.size()); ++i) {
    if (!crossed) feature.columns = {columns[i]};
    feature.name = name.empty() ? derived_name(feature) : name;
    features.push_back(feature);
  }
}

}  // namespace troupe
