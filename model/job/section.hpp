#pragma once

#include <functional>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/job/setting.hpp"

namespace troupe {

/// The numbers that a key accepts, ends included.
struct Range {
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();
};

constexpr Range at_least(double least) { return {least, Range{}.most}; }
constexpr Range above_zero{1e-30, 1e30};
constexpr Range below_one{0, 0.999999};

/// What a key takes, for the JSON Schema and the reference.
struct KeyDescription {
  std::string key;
  std::vector<std::string> types;  ///< JSON Schema's names; "array" holds one of the others.
  std::string meaning;
  std::string fallback;
  std::vector<std::string> choices;
  std::vector<std::string> only_for;  ///< The `type` values of its map that have this key.
  Range range;
  std::list<KeyDescription> keys;
};

/// Reads one map of a job. The same calls, made on a describing Section, list the keys instead, so
/// that checks, schema and reference come from one definition.
///
/// A fault is thrown when the map has been read, and an unknown key comes first: a misspelt key is
/// the usual reason for a missing one. Until then a value that failed keeps its default.
class Section {
 public:
  using Reader = std::function<void(Section&)>;

  /// Returns every path that `reader` read, at any depth.
  static std::vector<std::string> read_root(const Setting& settings, const Reader& reader);
  static KeyDescription describe(const Reader& reader);

  /// Returns whether the key is given. T is bool, int, std::int64_t, float, std::string, a vector
  /// of int, float or std::string (for which one value will do), or a map of strings.
  template <class T>
  bool read(std::string_view key, T& value, std::string_view meaning, Range range = {});

  template <class T>
  bool read(std::string_view key, std::optional<T>& value, std::string_view meaning,
            Range range = {}) {
    T given{};
    const bool found = read(key, given, meaning, range);
    if (found) value = given;
    drop_fallback(key);
    return found;
  }

  template <class T>
  void require(std::string_view key, T& value, std::string_view meaning, Range range = {}) {
    check(read(key, value, meaning, range), key, "is missing. " + std::string(meaning));
    drop_fallback(key);
  }

  /// Paths, made relative to the file that gave them.
  bool read_paths(std::string_view key, std::vector<std::string>& paths, std::string_view meaning);
  bool read_path(std::string_view key, std::string& path, std::string_view meaning);

  /// One of `names`, in any letter case.
  bool choose(std::string_view key, std::string& value, const std::vector<std::string>& names,
              std::string_view meaning);

  /// `names` are in the order of the enumeration.
  template <class Enum>
  bool choose(std::string_view key, Enum& value, const std::vector<std::string>& names,
              std::string_view meaning) {
    std::string name = names.at(static_cast<std::size_t>(value));
    const bool found = choose(key, name, names, meaning);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) value = static_cast<Enum>(i);
    }
    return found;
  }

  /// Calls `reader` with the map's `type`, on which its other keys depend. With no `fallback` the
  /// key is required.
  void by_type(const std::vector<std::string>& types, std::string fallback,
               std::string_view meaning, const std::function<void(const std::string&)>& reader);

  /// Calls `reader` on the map under `key`, if it is given.
  bool section(std::string_view key, std::string_view meaning, const Reader& reader);
  /// Calls `reader` on each map of a list.
  bool sections(std::string_view key, std::string_view meaning, const Reader& reader);

  /// For keys that take several forms. A describing Section says yes to every form.
  bool holds(std::string_view key, Setting::Kind kind) const;

  /// Unless `fine`, reports "<where>: <path of key> <problem>".
  void check(bool fine, std::string_view key, const std::string& problem);
  const std::string& where() const;

 private:
  Section(const Setting* setting, std::string path, KeyDescription* description,
          std::vector<std::string>& paths_read)
      : setting_(setting),
        path_(std::move(path)),
        description_(description),
        paths_read_(paths_read) {}

  const Setting* visit(std::string_view key, const std::vector<std::string>& types,
                       std::string_view meaning);
  KeyDescription* described(std::string_view key);
  void drop_fallback(std::string_view key);
  std::string path_of(std::string_view key) const;
  void run(const Reader& reader);

  const Setting* setting_;  // Null when describing.
  std::string path_;
  KeyDescription* description_;
  std::vector<std::string>& paths_read_;  // Shared by all sections of a job.
  std::string describing_type_;
  std::vector<std::string> known_;
  std::string fault_;
};

}  // namespace troupe
