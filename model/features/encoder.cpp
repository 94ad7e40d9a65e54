#include "model/features/encoder.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "model/error.hpp"
#include "model/input/csv_totals.hpp"
#include "model/job/job.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_crossed_ids = 100'000;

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

double part_of(double value, ValuePart part) {
  if (part == ValuePart::whole) return value;
  if (part == ValuePart::missing) return std::isnan(value) ? 1 : 0;
  if (std::isnan(value)) return value;
  const DateParts date = parts_of_date(value);
  if (part == ValuePart::month) return date.month;
  if (part == ValuePart::day) return date.day;
  return part == ValuePart::weekday ? date.weekday : date.hour;
}

void append_ramps(const std::vector<double>& knots, double height, double value,
                  std::vector<float>& numbers) {
  for (std::size_t i = 0; i + 1 < knots.size(); ++i) {
    const double risen = std::clamp((value - knots[i]) / (knots[i + 1] - knots[i]), 0.0, 1.0);
    numbers.push_back(std::isnan(value) ? 0 : static_cast<float>(height * (2 * risen - 1)));
  }
}

std::int64_t id_in(std::string_view token, const Row& row, std::size_t column) {
  const std::string_view digits = integer_digits(trimmed(token), row.decimal).value_or("");
  std::int64_t id = 0;
  if (std::from_chars(digits.begin(), digits.end(), id).ec == std::errc()) return id;
  throw BadRow{in_quotes(token) + " is not a whole number; for text use a `hashed` feature",
               column};
}

/// Whether the values of a cell count as integers, which TensorFlow treats unlike text.
bool holds_integers(const ColumnReader& reader, const Row& row) {
  return !reader.is_verbatim() || row.cells[reader.index()].kind == Cell::Kind::int_list;
}

}  // namespace

std::uint64_t fold_fingerprint(std::uint64_t before, std::uint64_t value) {
  constexpr std::uint64_t factor = 0xc6a4a7935bd1e995ULL;
  const auto mix = [](std::uint64_t x) { return x ^ (x >> 47U); };
  return mix(mix((before ^ factor ^ (mix(value * factor) * factor)) * factor) * factor);
}

std::vector<std::size_t> example_columns(const Encoding& encoding) {
  std::vector<std::size_t> columns(encoding.features.size());
  std::size_t numeric = 0;
  std::size_t ids = 0;
  for (const std::size_t i : encoding_order(encoding)) {
    const Feature& feature = encoding.features[i];
    columns[i] = feature.is_numeric() ? numeric : ids++;
    if (feature.is_numeric()) numeric += feature.numbers();
  }
  return columns;
}

Encoder::Encoder(const Encoding& encoding, const DataSpec& data, bool with_labels,
                 const std::vector<std::string>& keep)
    : encoding_(encoding) {
  for (const Column& column : encoding.columns) columns_[column.name] = &column;
  request_.wants_empty_rows = !with_labels;
  for (const Label& label : encoding.labels) {
    request_.labels.push_back(label.column);
    if (!with_labels) continue;
    const Column& column = *columns_.at(label.column);
    labels_.emplace_back(label, column, want(column, data), data.records, encoding.float32,
                         LabelMap(data.label_map));
  }
  if (with_labels && !data.weight.empty()) {
    const ColumnType type = ColumnType::number;
    weight_column_ = want({data.weight, type, usual_missing_markers(type)}, data);
  }
  add_steps(data);
  for (const std::string& name : keep) {
    request_.untrimmed.push_back(request_.wanted.size());
    request_.wanted.push_back(name);
  }
}

void Encoder::add_steps(const DataSpec& data) {
  const auto positions = example_columns(encoding_);
  std::map<std::string, std::size_t> crossable;
  for (const std::size_t i : encoding_order(encoding_)) {
    const Feature& feature = encoding_.features[i];
    Step& step = steps_.emplace_back(Step{&feature});
    step.first_own_column = readers_.size();
    step.ramp_height = feature.ramp_height();
    for (const auto& name : feature.columns) step.columns.push_back(want(*columns_.at(name), data));
    if (!feature.values.empty()) {
      step.vocabulary = Vocabulary(feature.values, readers_[step.columns.at(0)]);
      std::ranges::copy_if(feature.values, std::back_inserter(request_.values_like_totals),
                           is_totals_title);
    }
    if (feature.can_be_crossed()) crossable.emplace(feature.name, positions[i]);
    for (const auto& name : feature.crossed_features) step.crossed.push_back(crossable.at(name));
  }
}

std::size_t Encoder::want(const Column& column, const DataSpec& data) {
  const auto [entry, is_new] = places_.emplace(column.name, places_.size());
  const std::size_t place = entry->second;
  if (!is_new) return place;
  request_.wanted.push_back(column.name);
  if (column.type == ColumnType::exact) request_.untrimmed.push_back(place);
  readers_.emplace_back(column, place, data.records, encoding_.float32);
  return place;
}

Examples Encoder::empty_examples() const {
  Examples examples;
  examples.tally.columns.resize(readers_.size());
  examples.label_width = labels_.empty() ? 0 : labels_.size() + 1;
  for (const Feature& feature : encoding_.features) {
    examples.numeric_width += feature.is_numeric() ? feature.numbers() : 0;
    examples.id_columns += feature.is_numeric() ? 0 : 1;
  }
  return examples;
}

void Encoder::append(const Row& row, Examples& examples) const {
  try {
    for (const Step& step : steps_) {
      switch (step.feature->kind) {
        case FeatureKind::numeric:
          if (step.feature->width == 1) {
            append_number(step, row, examples);
          } else {
            append_numbers(step, row, examples);
          }
          continue;
        case FeatureKind::bucketized:
          append_buckets(step, row, examples);
          break;
        case FeatureKind::crossed:
          append_cross(step, row, examples);
          break;
        default:
          append_ids(step, row, examples);
      }
      examples.id_starts.push_back(static_cast<std::uint32_t>(examples.ids.size()));
    }
    if (!labels_.empty()) append_labels(row, examples);
  } catch (...) {
    examples.numeric.resize(examples.rows * examples.numeric_width);
    examples.labels.resize(examples.rows * examples.label_width);
    examples.id_starts.resize(examples.rows * examples.id_columns + 1);
    examples.ids.resize(examples.id_starts.back());
    throw;
  }
  for (const Cell& cell : row.cells.subspan(readers_.size())) {
    std::vector<std::string> values;
    cell.each_text(0, [&](std::string_view text) { values.emplace_back(text); });
    examples.kept.push_back(joined(values, "|"));
  }
  Examples::require_ids_fit(examples.ids.size());
  ++examples.rows;
}

float Encoder::scaled(const Step& step, std::size_t index, double value, Tally& tally) const {
  const Feature& feature = *step.feature;
  if (std::isnan(value)) return 0;
  double result = value;
  if (feature.normalize == Normalization::log1p) {
    if (value <= -1 && !feature.signed_log) {
      throw BadRow{fmt::format("this model's log1p needs a value above -1, not {}", value),
                   step.columns.front()};
    }
    result = feature.signed_log ? signed_log1p(value) : std::log(1 + value);
  }
  if (feature.taming) result = feature.taming->apply(result);
  if (!feature.mean.empty() && encoding_.float32) {
    result = (static_cast<float>(result) - static_cast<float>(feature.mean[index])) /
             static_cast<float>(feature.stddev[index]);
  } else if (!feature.mean.empty()) {
    result = (result - feature.mean[index]) / feature.stddev[index];
  }
  if (!feature.limits.empty() && (result < feature.limits[0] || result > feature.limits[1])) {
    result = std::clamp(result, feature.limits[0], feature.limits[1]);
    ++tally.columns[step.columns.front()].clipped;
  }
  if (std::isinf(static_cast<float>(result))) {
    throw BadRow{fmt::format("{} is too large for float32", value), step.columns.front()};
  }
  return static_cast<float>(result);
}

void Encoder::append_number(const Step& step, const Row& row, Examples& examples) const {
  const Feature& feature = *step.feature;
  const std::size_t column = step.columns.front();
  const double whole = readers_[column].number(row);
  if (std::isnan(whole)) step.note_missing(column, examples);
  const double value = part_of(whole, feature.part);
  if (feature.knots.empty()) {
    examples.numeric.push_back(scaled(step, 0, value, examples.tally));
  } else {
    append_ramps(feature.knots, step.ramp_height, value, examples.numeric);
  }
}

void Encoder::append_numbers(const Step& step, const Row& row, Examples& examples) const {
  const Feature& feature = *step.feature;
  const std::size_t column = step.columns.front();
  int count = 0;
  readers_[column].each_number(row, feature.separator, [&](double value) {
    if (count < feature.width) {
      examples.numeric.push_back(scaled(step, count, part_of(value, feature.part), examples.tally));
    }
    ++count;
  });
  if (count == 0) examples.numeric.resize(examples.numeric.size() + feature.width);
  if (count == 0) step.note_missing(column, examples);
  if (count != 0 && count != feature.width) {
    throw BadRow{fmt::format("there are {} numbers, not {}", count, feature.width), column};
  }
}

void Encoder::append_buckets(const Step& step, const Row& row, Examples& examples) const {
  const Feature& feature = *step.feature;
  const std::size_t column = step.columns.front();
  // A float's 0.7 is a little less than a double's, and yet it is on the boundary 0.7.
  const bool is_float = encoding_.float32 || row.cells[column].kind == Cell::Kind::float_list;
  const auto as_compared = [&](double edge) { return is_float ? static_cast<float>(edge) : edge; };
  const std::size_t before = examples.ids.size();
  readers_[column].each_number(row, feature.separator, [&](double whole) {
    const double value = part_of(whole, feature.part);
    if (std::isnan(value)) return;
    const auto above = std::ranges::upper_bound(feature.boundaries, value, {}, as_compared);
    examples.ids.push_back(above - feature.boundaries.begin());
  });
  if (examples.ids.size() == before) step.note_missing(column, examples);
}

void Encoder::append_ids(const Step& step, const Row& row, Examples& examples) const {
  const Feature& feature = *step.feature;
  const ColumnReader& reader = readers_[step.columns.front()];
  Tally::OfColumn& tally = examples.tally.columns[reader.index()];
  auto& ids = examples.ids;
  bool has_value = false;
  // TensorFlow takes the integer -1 for no value.
  const auto is_none = [&](std::string_view token) {
    return token == "-1" && holds_integers(reader, row);
  };
  const auto hash = [&](std::string_view token) {
    if (is_none(token)) return;
    has_value = true;
    ids.push_back(bucket_of(fingerprint(token), feature.buckets));
  };
  const auto look_up = [&](std::string_view token) {
    const auto id = step.vocabulary.find(token);
    if (is_none(token) && (!id || reader.is_verbatim())) return;
    has_value = true;
    ++tally.values;
    if (id) return ids.push_back(*id);
    if (!reader.is_verbatim() && !is_utf8(token)) {
      throw BadRow{in_quotes(token) + " is not UTF-8; save the file as UTF-8", reader.index()};
    }
    ++tally.unseen;
    if (feature.buckets > 0) {
      ids.push_back(feature.values.size() + bucket_of(fingerprint(token), feature.buckets));
    } else if (feature.default_id) {
      ids.push_back(*feature.default_id);
    }
  };
  const auto take_id = [&](std::string_view token) {
    const std::int64_t id = id_in(token, row, reader.index());
    if (id == -1) return;
    has_value = true;
    if (feature.buckets == 0 || (id >= 0 && id < feature.buckets)) return ids.push_back(id);
    if (feature.default_id) return ids.push_back(*feature.default_id);
    throw BadRow{fmt::format("the id {} is not in 0 to {}; raise `buckets` or give a `default`", id,
                             feature.buckets - 1),
                 reader.index()};
  };
  if (feature.kind == FeatureKind::hashed) reader.each_token(row, feature.separator, hash);
  if (feature.kind == FeatureKind::vocabulary) reader.each_token(row, feature.separator, look_up);
  if (feature.kind == FeatureKind::identity) reader.each_token(row, feature.separator, take_id);
  if (!has_value) step.note_missing(reader.index(), examples);
}

void Encoder::append_cross(const Step& step, const Row& row, Examples& examples) const {
  // The hashes so far stand at the end of `ids`. Each input replaces them with all their folds.
  auto& ids = examples.ids;
  const std::size_t first = ids.size();
  ids.push_back(step.feature->hash_key);
  const auto fold_in = [&](const auto& each_value) {
    const std::size_t end = ids.size();
    each_value([&](std::uint64_t value) {
      if (ids.size() - first > max_crossed_ids) {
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
    const ColumnReader& reader = readers_[column];
    fold_in([&](const auto& fold) {
      bool has_value = false;
      reader.each_token(row, step.feature->separator, [&](std::string_view token) {
        const auto integer = holds_integers(reader, row) ? parse_integer(token) : std::nullopt;
        fold(integer ? *integer : fingerprint(token));
        has_value = true;
      });
      if (has_value) return;
      step.note_missing(column, examples);
      // As in TensorFlow, an empty text is a value here, and an empty list is none.
      const Cell& cell = row.cells[column];
      const bool is_empty_text =
          cell.kind == Cell::Kind::text && (cell.bytes.empty() || reader.is_marker(cell.bytes));
      if (is_empty_text || !reader.is_verbatim()) fold(fingerprint(""));
    });
  }
  for (std::size_t i = first; i < ids.size(); ++i) {
    ids[i] = bucket_of(ids[i], step.feature->buckets);
  }
}

void Encoder::append_labels(const Row& row, Examples& examples) const {
  std::size_t missing = 0;
  for (const LabelEncoder& label : labels_) {
    examples.labels.push_back(label.encode(row));
    if (!std::isnan(examples.labels.back())) continue;
    ++missing;
    if (!label.may_be_missing() || missing == labels_.size()) {
      throw BadRow{"the label is missing. Fill it in, or set `data.skip_bad_rows`", label.index()};
    }
    ++examples.tally.columns[label.index()].missing;
  }
  const auto weight =
      static_cast<float>(weight_column_ ? readers_[*weight_column_].number(row) : 1);
  if (!std::isfinite(weight) || weight < 0) {
    throw BadRow{"the weight is missing, negative or too large", weight_column_};
  }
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
  examples.tally = {.rows = examples.rows};
  examples.numeric = std::move(arrays.values);
  examples.pixels = std::move(arrays.pixels);
  if (labels_.empty()) return examples;
  if (arrays.labels.size() != examples.rows) {
    throw InputError(
        "{} has {} examples and {} labels; give arrays as {{images: FILE, labels: FILE}}", name,
        examples.rows, arrays.labels.size());
  }
  for (std::size_t row = 0; row < examples.rows; ++row) {
    try {
      for (const LabelEncoder& label : labels_) {
        examples.labels.push_back(label.encode(arrays.labels[row]));
      }
    } catch (const BadRow& bad) {
      throw InputError("{}: example {}: {}", name, row, bad.problem);
    }
    examples.labels.push_back(1);
  }
  return examples;
}

}  // namespace troupe
