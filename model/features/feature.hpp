#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

class Section;

enum class FeatureKind : std::uint8_t {
  numeric,
  vocabulary,
  hashed,
  bucketized,
  identity,
  crossed
};
enum class Normalization : std::uint8_t { standard, log1p, none };
enum class Combiner : std::uint8_t { mean, sum, sqrtn };

const std::vector<std::string>& feature_kind_names();
const std::vector<std::string>& normalization_names();
const std::vector<std::string>& combiner_names();

/// How a column, or a cross of several, becomes numbers or ids. A job may leave out the statistics
/// and the vocabulary; an Encoding has them.
struct Feature {
  FeatureKind kind = FeatureKind::numeric;
  std::string name;  ///< Estimator's: the column, `<column>_bucketized` or `<a>_X_<b>`.
  std::vector<std::string> columns;
  char separator = 0;  ///< Between the values of a multi-valued cell.

  // Numeric
  int width = 1;
  std::optional<Normalization> normalize;
  std::vector<float> mean;
  std::vector<float> stddev;

  // Categorical
  std::vector<std::string> values;
  std::int64_t buckets = 0;  ///< Beyond the vocabulary, if any. 0 on a hash: a growing table.
  std::vector<float> boundaries;
  std::optional<std::int64_t> default_id;
  std::vector<std::string> crossed_features;
  std::int64_t hash_key = 0xDECAFCAFFE;

  // What it feeds
  bool deep = true;  ///< Numeric only.
  bool wide = false;
  bool indicator = false;
  int embedding = 0;
  std::string shared;
  Combiner combiner = Combiner::mean;
  std::optional<float> init_stddev;

  bool is_numeric() const { return kind == FeatureKind::numeric; }
  bool can_be_crossed() const {
    return kind == FeatureKind::vocabulary || kind == FeatureKind::identity ||
           kind == FeatureKind::bucketized;
  }
  /// How many different ids it gives; 0 if they span all 64 bits.
  std::uint64_t id_count() const;
  /// Its name among the inputs of the deep part, which are joined in order of these names.
  std::string embedding_name() const;
  /// All that decides what a trained model makes of it, in words.
  std::string summary() const;
};

/// Reads one item of `features`, which gives a feature for each of its columns.
void read_features(Section& section, std::vector<Feature>& features);

}  // namespace troupe
