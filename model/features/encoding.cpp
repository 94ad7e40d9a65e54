#include "model/features/encoding.hpp"

#include <nlohmann/json.hpp>

#include "model/error.hpp"
#include "model/names.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& stored, const std::optional<T>& value) {
    stored = value ? json(*value) : json();
  }
  static void from_json(const json& stored, std::optional<T>& value) {
    value = stored.is_null() ? std::nullopt : std::optional(stored.get<T>());
  }
};

namespace troupe {

// Checkpoints hold these names and the numbers of the enumerations. A member added later takes its
// default when an older checkpoint lacks it.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Feature, kind, name, columns, separator, width,
                                                normalize, mean, stddev, values, buckets,
                                                boundaries, default_id, crossed_features, hash_key,
                                                deep, wide, indicator, embedding, shared, combiner,
                                                init_stddev)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Label, column, classes, mean, stddev)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Encoding, features, array_shape, labels,
                                                is_inferred, rows, notes)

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

}  // namespace

Encoding Encoding::from_json(const std::string& text) {
  return nlohmann::json::parse(text).get<Encoding>();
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
    lines.push_back(fmt::format("feature {}: {}", features[i].name, features[i].summary()));
  }
  if (features.size() > shown) lines.push_back(fmt::format("and {} more", features.size() - shown));
  lines.insert(lines.end(), notes.begin(), notes.end());
  for (const Label& label : labels) {
    lines.push_back(
        label.classes.empty()
            ? fmt::format("label `{}`: regression, mean {:.4g}, stddev {:.4g}", label.column,
                          label.mean, label.stddev)
            : fmt::format("label `{}`: classes {}", label.column, name_list(label.classes)));
  }
  return lines;
}

}  // namespace troupe
