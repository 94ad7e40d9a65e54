#include "model/features/label_encoder.hpp"

#include <fmt/core.h>

#include <cmath>

#include "model/names.hpp"

namespace troupe {

LabelMap::LabelMap(const std::map<std::string, std::string>& pairs)
    : speller_({.type = ColumnType::text}, 0, {}), as_written_(pairs.begin(), pairs.end()) {
  for (const auto& [from, to] : pairs) canonical_.emplace(speller_.canonical(from), to);
}

std::string_view LabelMap::apply(std::string_view text, const Row& row) const {
  if (is_empty()) return text;
  const auto written = as_written_.find(text);
  if (written != as_written_.end()) return written->second;
  const auto respelt = canonical_.find(speller_.canonical(text, row));
  return respelt != canonical_.end() ? respelt->second : text;
}

LabelEncoder::LabelEncoder(const Label& label, const Column& column, std::size_t index,
                           const RecordOptions& options, bool float32, LabelMap map)
    : label_(label),
      float32_(float32),
      map_(std::move(map)),
      reader_(column, index, options, float32),
      speller_({.type = label.type, .date_order = column.date_order}, index, options),
      classes_(label.classes, speller_) {}

float LabelEncoder::scaled(double value) const {
  if (float32_) return (static_cast<float>(value) - label_.mean) / label_.stddev;
  const auto result = static_cast<float>((value - label_.mean) / label_.stddev);
  if (std::isinf(result)) throw BadRow{"the label is too large for float32", index()};
  return result;
}

float LabelEncoder::encode(const Row& row) const {
  if (label_.classes.empty()) return scaled(reader_.number(row));
  float value = NAN;
  reader_.each_text(row, 0, [&](std::string_view text) {
    if (!std::isnan(value)) throw BadRow{"there are several values where one is expected", index()};
    value = encode_class(text, row);
  });
  return value;
}

float LabelEncoder::encode(float value) const {
  return label_.classes.empty() ? scaled(value) : encode_class(fmt::format("{}", value), {});
}

float LabelEncoder::encode_class(std::string_view text, const Row& row) const {
  const std::string_view mapped = map_.apply(text, row);
  // Most labels are spelt as their class is.
  if (const auto id = classes_.find(mapped)) return static_cast<float>(*id);
  if (const auto id = classes_.find(speller_.canonical(mapped, row)))
    return static_cast<float>(*id);
  const auto share = label_.is_soft ? parse_number<float>(mapped, row.decimal) : std::nullopt;
  if (share && *share > 0 && *share < 1) return *share;
  // A wrong guess, once pasted into the job, would invert labels.
  const std::string nearest = nearest_name(text, label_.classes);
  const bool is_slip = folded(text).starts_with(folded(nearest));
  throw BadRow{fmt::format("the label {} is unknown; the classes are {}. If it stands for one of "
                           "them, add `label_map: {{{}: {}}}` under `data`",
                           in_quotes(text), name_list(label_.classes), in_quotes(text),
                           is_slip ? in_quotes(nearest) : "CLASS"),
               index()};
}

}  // namespace troupe
