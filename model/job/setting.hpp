#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {

/// A job as it was written: a tree of text that remembers where each part came from.
struct Setting {
  enum class Kind : std::uint8_t { absent, scalar, list, map };

  Kind kind = Kind::absent;
  std::string text;
  std::vector<Setting> items;  ///< Of a list or a map.
  std::string key;             ///< Under which its map holds it.
  std::string where;           ///< "job.yaml:12", for messages.
  std::string folder;          ///< What a relative path in it starts from.

  Setting() = default;
  Setting(std::string scalar) : kind(Kind::scalar), text(std::move(scalar)) {}
  Setting(const char* scalar) : Setting(std::string(scalar)) {}
  Setting(double number);
  template <std::integral Integer>
  Setting(Integer value)
      : Setting(std::same_as<Integer, bool> ? (value ? "true" : "false") : std::to_string(value)) {}

  static Setting list(std::vector<Setting> items);
  static Setting map(std::initializer_list<std::pair<std::string, Setting>> entries = {});

  /// Null if this is no map or the key is absent.
  const Setting* find(std::string_view name) const;
  /// Puts a value at a dotted path such as "model.layers.0.units", making maps on the way.
  void set(std::string_view path, Setting value);
  /// The same text for the same content, whatever the order of keys.
  std::string canonical() const;
};

/// Reads a YAML or JSON file.
Setting load_settings(const std::string& path);

/// Parses YAML that stands in no file; `origin` names it in messages.
Setting parse_settings(const std::string& yaml, const std::string& origin);

/// Applies "train.max_steps=500", whose value is YAML.
void apply_override(Setting& settings, const std::string& assignment);

}  // namespace troupe
