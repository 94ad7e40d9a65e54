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
/// What a feature takes of its column: the number itself, a part of a date, or 1 if it is missing.
enum class ValuePart : std::uint8_t { whole, month, day, weekday, hour, missing };
enum class Combiner : std::uint8_t { mean, sum, sqrtn };

const std::vector<std::string>& feature_kind_names();
const std::vector<std::string>& normalization_names();
const std::vector<std::string>& value_part_names();
const std::vector<std::string>& combiner_names();

/// Draws in a heavy tail: a number's distance from `center`, in units of `scale`, gives way to its
/// signed logarithm.
struct Taming {
  double center = 0;
  double scale = 1;

  double apply(double value) const;
  bool operator==(const Taming&) const = default;
};

/// log(1 + x), mirrored for negative numbers.
double signed_log1p(double value);

/// How a column, or a cross of several, becomes numbers or ids. A job may leave out the statistics
/// and the vocabulary; an Encoding has them.
struct Feature {
  FeatureKind kind = FeatureKind::numeric;
  std::string name;  ///< Estimator's: the column, `<column>_bucketized` or `<a>_X_<b>`.
  std::vector<std::string> columns;
  char separator = 0;  ///< Between the values of a multi-valued cell.

  ValuePart part = ValuePart::whole;  ///< Numeric and bucketized only.

  // Numeric, in the order in which they apply
  int width = 1;
  std::optional<Normalization> normalize;
  bool signed_log = false;  ///< Whether `log1p` takes negative numbers as `signed_log1p` does.
  std::optional<Taming> taming;
  std::vector<double> mean;
  std::vector<double> stddev;
  std::vector<double> limits;  ///< The least and the most, if it is clipped.
  /// In place of all that: a ramp for each stretch between two knots, which rises across it. A
  /// network learns steps and bends from these far sooner than from the number alone.
  std::vector<double> knots;

  // Categorical
  std::vector<std::string> values;
  std::int64_t buckets = 0;  ///< Beyond the vocabulary, if any. 0 on a hash: a growing table.
  std::vector<double> boundaries;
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
  /// How many numbers a numeric feature gives the model.
  std::size_t numbers() const { return knots.empty() ? width : knots.size() - 1; }
  /// Each ramp rises from minus this to this.
  double ramp_height() const;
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
