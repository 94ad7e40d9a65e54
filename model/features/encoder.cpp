#include "model/features/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/error.hpp"
#include "model/job/job.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_crossed_ids = 100'000;

/// Crosses come last, as they need the ids of other features.
std::vector<std::size_t> encoding_order(const Encoding& encoding) {
  std::vector<std::size_t> order(encoding.features.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](std::size_t i) { return encoding.features[i].kind != FeatureKind::crossed; });
  return order;
}

std::uint64_t bucket_of(std::uint64_t hash, std::int64_t buckets) {
  return buckets == 0 ? hash : hash % static_cast<std::uint64_t>(buckets);
}

float scaled(const Feature& feature, std::size_t index, float value, std::size_t column) {
  if (std::isnan(value)) return 0;
  if (!feature.mean.empty()) return (value - feature.mean[index]) / feature.stddev[index];
  if (feature.normalize != Normalization::log1p) return value;
  if (value <= -1) {
    throw BadRow{
        fmt::format("log1p needs a value above -1, not {}; use another `normalize`", value),
        column};
  }
  return static_cast<float>(std::log(1.0 + value));  // Thrice as fast as log1pf, and as exact.
}

}  // namespace

std::uint64_t fold_fingerprint(std::uint64_t before, std::uint64_t value) {
  constexpr std::uint64_t factor = 0xc6a4a7935bd1e995ULL;
  const auto mix = [](std::uint64_t x) { return x ^ (x >> 47U); };
  return mix(mix((before ^ factor ^ (mix(value * factor) * factor)) * factor) * factor);
}

std::string canonical_label(std::string text, Decimal decimal,
                            const std::map<std::string, std::string>& label_map) {
  const auto mapped = label_map.find(text);
  if (mapped != label_map.end()) text = mapped->second;
  if (text.find_first_of(".,+") == std::string::npos) return text;
  const auto number = parse_number<double>(text, decimal);
  if (!number) return text;
  text = fmt::format("{}", *number);
  const auto remapped = mapped == label_map.end() ? label_map.find(text) : label_map.end();
  return remapped != label_map.end() ? remapped->second : text;
}

std::vector<std::size_t> example_columns(const Encoding& encoding) {
  std::vector<std::size_t> columns(encoding.features.size());
  std::size_t numeric = 0;
  std::size_t ids = 0;
  for (const std::size_t i : encoding_order(encoding)) {
    const Feature& feature = encoding.features[i];
    columns[i] = feature.is_numeric() ? numeric : ids++;
    if (feature.is_numeric()) numeric += feature.width;
  }
  return columns;
}

Encoder::Encoder(const Encoding& encoding, const DataSpec& data, bool with_labels)
    : encoding_(encoding), data_(data), with_labels_(with_labels) {
  for (const Label& label : encoding.labels) {
    request_.labels.push_back(label.column);
    if (with_labels) label_columns_.push_back(want(label.column));
    Vocabulary& classes = classes_.emplace_back();
    for (const auto& name : label.classes) {
      classes.emplace(canonical_label(name, Decimal::point, {}), classes.size());
    }
  }
  if (with_labels && !data.weight.empty()) weight_column_ = want(data.weight);
  const auto columns = example_columns(encoding);
  for (const std::size_t i : encoding_order(encoding)) {
    const Feature& feature = encoding.features[i];
    Step& step = steps_.emplace_back(Step{&feature});
    for (const auto& column : feature.columns) step.columns.push_back(want(column));
    for (const auto& value : feature.values) step.vocabulary.emplace(value, step.vocabulary.size());
    for (const auto& name : feature.crossed_features) {
      const auto found = std::ranges::find_if(encoding.features, [&](const Feature& other) {
        return other.name == name && other.can_be_crossed();
      });
      step.crossed.push_back(columns.at(found - encoding.features.begin()));
    }
  }
}

std::size_t Encoder::want(const std::string& column) {
  const auto [entry, is_new] = wanted_.emplace(column, wanted_.size());
  if (is_new) request_.wanted.push_back(column);
  return entry->second;
}

Examples Encoder::empty_examples() const {
  Examples examples;
  examples.label_width = with_labels_ ? encoding_.labels.size() + 1 : 0;
  for (const Feature& feature : encoding_.features) {
    examples.numeric_width += feature.is_numeric() ? feature.width : 0;
    examples.id_columns += feature.is_numeric() ? 0 : 1;
  }
  return examples;
}

void Encoder::append(const Row& row, Examples& examples) const {
  try {
    for (const Step& step : steps_) {
      if (step.feature->is_numeric()) {
        append_numbers(step, row, examples);
        continue;
      }
      step.feature->kind == FeatureKind::crossed ? append_cross(step, row, examples)
                                                 : append_ids(step, row, examples);
      examples.id_starts.push_back(static_cast<std::uint32_t>(examples.ids.size()));
    }
    if (with_labels_) append_labels(row, examples);
  } catch (...) {
    examples.numeric.resize(examples.rows * examples.numeric_width);
    examples.labels.resize(examples.rows * examples.label_width);
    examples.id_starts.resize(examples.rows * examples.id_columns + 1);
    examples.ids.resize(examples.id_starts.back());
    throw;
  }
  if (examples.ids.size() >> 31U != 0) {
    throw InputError("the rows of one window give over 2^31 ids; cross fewer values");
  }
  ++examples.rows;
}

void Encoder::append_numbers(const Step& step, const Row& row, Examples& examples) {
  const Feature& feature = *step.feature;
  const std::size_t column = step.columns.front();
  if (feature.width == 1) {
    return examples.numeric.push_back(scaled(feature, 0, row.number(column), column));
  }
  int count = 0;
  row.each_number(column, feature.separator, [&](float value) {
    if (count < feature.width) examples.numeric.push_back(scaled(feature, count, value, column));
    ++count;
  });
  if (count == 0) examples.numeric.resize(examples.numeric.size() + feature.width);
  if (count != 0 && count != feature.width) {
    throw BadRow{fmt::format("there are {} numbers, not {}", count, feature.width), column};
  }
}

void Encoder::append_ids(const Step& step, const Row& row, Examples& examples) {
  const Feature& feature = *step.feature;
  const std::size_t column = step.columns.front();
  const Cell& cell = row.cells[column];
  auto& ids = examples.ids;
  if (cell.bytes.empty()) return;
  if (feature.kind == FeatureKind::hashed && cell.kind == Cell::Kind::text &&
      feature.separator == 0) {
    return ids.push_back(bucket_of(fingerprint(cell.bytes), feature.buckets));
  }
  if (feature.kind == FeatureKind::bucketized) {
    return row.each_number(column, feature.separator, [&](float value) {
      if (std::isnan(value)) return;
      ids.push_back(std::ranges::upper_bound(feature.boundaries, value) -
                    feature.boundaries.begin());
    });
  }
  row.each_token(column, feature.separator, [&](std::string_view token) {
    if (cell.kind == Cell::Kind::int_list && token == "-1") return;
    if (feature.kind == FeatureKind::identity) {
      const std::int64_t id = row.integer(column, token);
      if (id == -1) return;
      if (feature.buckets == 0 || (id >= 0 && id < feature.buckets)) return ids.push_back(id);
      if (feature.default_id) return ids.push_back(*feature.default_id);
      throw BadRow{fmt::format("the id {} is not in 0 to {}; raise `buckets` or give a `default`",
                               id, feature.buckets - 1),
                   column};
    }
    const auto known = step.vocabulary.find(token);
    if (known != step.vocabulary.end()) return ids.push_back(known->second);
    if (feature.kind == FeatureKind::hashed || feature.buckets > 0) {
      return ids.push_back(feature.values.size() + bucket_of(fingerprint(token), feature.buckets));
    }
    if (feature.default_id) ids.push_back(*feature.default_id);
  });
}

void Encoder::append_cross(const Step& step, const Row& row, Examples& examples) {
  // The hashes so far stand at the end of `ids`. Each input replaces them with all their folds.
  auto& ids = examples.ids;
  const std::size_t first = ids.size();
  ids.push_back(step.feature->hash_key);
  const auto fold_in = [&](const auto& each_value) {
    const std::size_t end = ids.size();
    each_value([&](std::uint64_t value) {
      if (ids.size() - first > most_crossed_ids) {
        throw BadRow{fmt::format("the cross {} has over 100,000 combinations", step.feature->name)};
      }
      for (std::size_t i = first; i < end; ++i) ids.push_back(fold_fingerprint(ids[i], value));
    });
    ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(first),
              ids.begin() + static_cast<std::ptrdiff_t>(end));
  };
  for (const std::size_t column : step.crossed) {
    const std::size_t cell = examples.rows * examples.id_columns + column;
    fold_in([&](const auto& fold) {
      for (auto i = examples.id_starts[cell]; i < examples.id_starts[cell + 1]; ++i) fold(ids[i]);
    });
  }
  for (const std::size_t column : step.columns) {
    const Cell& cell = row.cells[column];
    fold_in([&](const auto& fold) {
      // As in TensorFlow, an empty text is a value here.
      if (cell.bytes.empty() && cell.kind == Cell::Kind::text) return fold(fingerprint(""));
      row.each_token(column, step.feature->separator, [&](std::string_view token) {
        fold(cell.kind == Cell::Kind::int_list ? row.integer(column, token) : fingerprint(token));
      });
    });
  }
  for (std::size_t i = first; i < ids.size(); ++i)
    ids[i] = bucket_of(ids[i], step.feature->buckets);
}

float Encoder::encode_class(std::size_t head, const std::string& text, Decimal decimal) const {
  const auto found = classes_[head].find(canonical_label(text, decimal, data_.label_map));
  if (found != classes_[head].end()) return static_cast<float>(found->second);
  const auto& classes = encoding_.labels[head].classes;
  throw BadRow{fmt::format("the label {} is unknown; the classes are {}. If it stands for one of "
                           "them, add `label_map: {{{}: {}}}` under `data`",
                           in_quotes(text), name_list(classes), in_quotes(text),
                           in_quotes(nearest_name(text, classes))),
               label_columns_.at(head)};
}

void Encoder::append_labels(const Row& row, Examples& examples) const {
  for (std::size_t head = 0; head < label_columns_.size(); ++head) {
    const Label& label = encoding_.labels[head];
    const std::size_t column = label_columns_[head];
    float value = NAN;
    if (label.classes.empty()) {
      value = row.number(column);
    } else if (const std::string text = row.token(column); !text.empty()) {
      value = encode_class(head, text, row.decimal);
    }
    if (std::isnan(value))
      throw BadRow{"the label is missing. Fill it in, or set `data.skip_bad_rows`", column};
    examples.labels.push_back((value - label.mean) / label.stddev);
  }
  const float weight = weight_column_ ? row.number(*weight_column_) : 1.0F;
  if (std::isnan(weight) || weight < 0)
    throw BadRow{"the weight is missing or negative", weight_column_};
  examples.labels.push_back(weight);
}

Examples Encoder::from_arrays(Arrays arrays, const std::string& name) const {
  const auto width = [](const std::vector<std::int64_t>& shape) {
    return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
  };
  if (encoding_.array_shape.empty()) {
    throw InputError("{} holds arrays, but the model reads columns; give a CSV or TFRecord file",
                     name);
  }
  Examples examples = empty_examples();
  examples.numeric_width = width(encoding_.array_shape);
  if (width(arrays.shape) != examples.numeric_width) {
    throw InputError("{} holds examples of shape {}, but the model takes {}", name,
                     shape_text(arrays.shape), shape_text(encoding_.array_shape));
  }
  examples.rows = std::max(arrays.values.size(), arrays.pixels.bytes()) / examples.numeric_width;
  examples.numeric = std::move(arrays.values);
  examples.pixels = std::move(arrays.pixels);
  if (!with_labels_) return examples;
  if (arrays.labels.size() != examples.rows) {
    throw InputError(
        "{} has {} examples and {} labels; give arrays as {{images: FILE, labels: FILE}}", name,
        examples.rows, arrays.labels.size());
  }
  for (std::size_t row = 0; row < examples.rows; ++row) {
    const float value = arrays.labels[row];
    for (std::size_t head = 0; head < encoding_.labels.size(); ++head) {
      const Label& label = encoding_.labels[head];
      try {
        examples.labels.push_back(
            label.classes.empty() ? (value - label.mean) / label.stddev
                                  : encode_class(head, fmt::format("{}", value), Decimal::point));
      } catch (const BadRow& bad) {
        throw InputError("{}: example {}: {}", name, row, bad.problem);
      }
    }
    examples.labels.push_back(1);
  }
  return examples;
}

}  // namespace troupe
