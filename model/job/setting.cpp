#include "model/job/setting.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <unordered_set>

#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/job/document.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;
constexpr std::size_t max_text_bytes = std::size_t{32} << 20U;
/// Each value holds its file's name and folder, so under a very long path a job has fewer.
constexpr std::size_t max_origin_bytes = std::size_t{256} << 20U;
/// There may be thousands of overrides, so each may unfold to only this many times its length.
constexpr std::size_t max_override_growth = 4;
constexpr std::size_t max_quoted_override_bytes = 120;

/// How large a tree of settings may be.
struct Limits {
  std::size_t max_values;
  std::size_t max_text_bytes;
};

/// Turns a document into settings. Aliases and merge keys let a short text describe an endless
/// tree, so all that is copied counts against the limits.
class Expander {
 public:
  Expander(const std::string& text, Origin origin, std::string folder, Limits limits)
      : origin_(std::move(origin)),
        folder_(std::move(folder)),
        limits_(limits),
        document_(parse_document(text, origin_)) {}

  Setting run() { return expand(document_.nodes.front(), 0); }

 private:
  using Node = Document::Node;

  Setting expand(const Node& node, std::size_t depth) {
    if (depth > max_job_depth) {
      throw InputError("{}: aliases and merges are nested over {} levels deep; write some out",
                       origin_.at(node.line), max_job_depth);
    }
    count_value(node.text, node.line);
    Setting setting;
    switch (node.kind) {
      case Node::Kind::null:
        break;
      case Node::Kind::scalar:
      case Node::Kind::merge_key:
        setting = node.text;
        break;
      case Node::Kind::list:
        setting = expand_list(node, depth);
        break;
      case Node::Kind::map:
        setting = expand_map(node, depth);
        break;
    }
    setting.where = origin_.at(node.line);
    setting.folder = folder_;
    return setting;
  }

  Setting expand_list(const Node& list, std::size_t depth) {
    std::vector<Setting> items;
    items.reserve(list.children.size());
    for (const std::size_t item : list.children) {
      items.push_back(expand(document_.nodes[item], depth + 1));
    }
    return Setting::list(std::move(items));
  }

  /// As YAML lays down, a map's own keys win over merged ones, and an earlier merged map wins over
  /// a later one.
  Setting expand_map(const Node& node, std::size_t depth) {
    Setting map = Setting::map();
    std::unordered_set<std::string> keys;
    std::vector<Setting> merged_maps;
    for (std::size_t i = 0; i + 1 < node.children.size(); i += 2) {
      const Node& key = document_.nodes[node.children[i]];
      Setting value = expand(document_.nodes[node.children[i + 1]], depth + 1);
      value.key = key_text(key);
      value.where = origin_.at(key.line);
      count_text(value.key, key.line);
      const bool is_new = keys.insert(value.key).second;
      if (!is_new) {
        throw InputError("{}: the key {} is given twice; keep one", value.where,
                         in_quotes(value.key));
      }
      if (key.kind == Node::Kind::merge_key) {
        merged_maps = maps_to_merge(std::move(value));
      } else {
        map.items.push_back(std::move(value));
      }
    }
    for (Setting& merged : merged_maps) {
      for (Setting& entry : merged.items) {
        count_value(entry.key, node.line);
        const bool is_new = keys.insert(entry.key).second;
        if (is_new) map.items.push_back(std::move(entry));
      }
    }
    return map;
  }

  std::string key_text(const Node& key) const {
    if (key.kind == Node::Kind::list || key.kind == Node::Kind::map) {
      throw InputError("{}: a key should be text, not a list or a map; put it in quotes",
                       origin_.at(key.line));
    }
    return key.kind == Node::Kind::null ? "null" : key.text;
  }

  static std::vector<Setting> maps_to_merge(Setting value) {
    const std::string where = value.where;
    std::vector<Setting> maps;
    if (value.kind == Setting::Kind::list) {
      maps = std::move(value.items);
    } else {
      maps.push_back(std::move(value));
    }
    for (const Setting& map : maps) {
      if (map.kind == Setting::Kind::map) continue;
      throw InputError(
          "{}: `<<` merges a map or a list of maps, as in `<<: *name`; for a key of that name, put "
          "it in quotes",
          where);
    }
    return maps;
  }

  void count_value(const std::string& text, int line) {
    count_text(text, line);
    ++values_;
    if (values_ <= limits_.max_values) return;
    throw InputError(
        "{}: the job has over {} values; use fewer aliases, or put a long vocabulary in a `file`",
        origin_.at(line), limits_.max_values);
  }

  void count_text(const std::string& text, int line) {
    text_bytes_ += text.size();
    if (text_bytes_ <= limits_.max_text_bytes) return;
    throw InputError("{}: the aliases unfold to over {} of text; use fewer", origin_.at(line),
                     bytes_text(static_cast<double>(limits_.max_text_bytes)));
  }

  Origin origin_;
  std::string folder_;
  Limits limits_;
  Document document_;
  std::size_t values_ = 0;
  std::size_t text_bytes_ = 0;
};

Setting parse_job(const std::string& text, const std::string& name, const std::string& folder) {
  const std::size_t origin_bytes = name.size() + folder.size() + 1;
  const Limits limits{.max_values = std::min(max_job_values, max_origin_bytes / origin_bytes),
                      .max_text_bytes = max_text_bytes};
  return Expander(text, {.name = name}, folder, limits).run();
}

Setting parse_override_value(const std::string& value, const std::string& origin) {
  // A glob or a pattern may begin with a character that means something else in YAML.
  if (value.find_first_of("*^>|!&%@") == 0) {
    Setting literal(value);
    literal.where = origin;
    return literal;
  }
  // The constant leaves room for aliases in a short value.
  const std::size_t max_bytes = max_override_growth * value.size() + 4096;
  const Limits limits{.max_values = max_bytes / 8, .max_text_bytes = max_bytes};
  return Expander(value, {.name = origin, .has_lines = false}, "", limits).run();
}

Setting& child(Setting& parent, std::string_view name, const std::string& where) {
  if (parent.kind == Setting::Kind::list) {
    std::size_t index = parent.items.size();
    std::from_chars(name.begin(), name.end(), index);
    if (index >= parent.items.size()) {
      throw InputError("{}: {} is not a position in a list of {}; count from 0", where,
                       in_quotes(name), parent.items.size());
    }
    return parent.items[index];
  }
  if (parent.kind != Setting::Kind::map) parent.where = where;
  parent.kind = Setting::Kind::map;
  const auto found = std::ranges::find(parent.items, name, &Setting::key);
  Setting& entry = found == parent.items.end() ? parent.items.emplace_back() : *found;
  entry.key = name;
  return entry;
}

}  // namespace

Setting::Setting(double number) : Setting(fmt::format("{}", number)) {}

Setting Setting::list(std::vector<Setting> items) {
  Setting setting;
  setting.kind = Kind::list;
  setting.items = std::move(items);
  return setting;
}

Setting Setting::map(std::initializer_list<std::pair<std::string, Setting>> entries) {
  Setting setting;
  setting.kind = Kind::map;
  for (const auto& [name, value] : entries) setting.items.emplace_back(value).key = name;
  return setting;
}

const Setting* Setting::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  const auto found = std::ranges::find(items, name, &Setting::key);
  return found == items.end() || found->kind == Kind::absent ? nullptr : &*found;
}

void Setting::set(std::string_view path, Setting value) {
  const std::size_t dot = path.find('.');
  Setting& entry = child(*this, path.substr(0, dot), value.where);
  if (dot != std::string_view::npos) return entry.set(path.substr(dot + 1), std::move(value));
  value.key = entry.key;
  entry = std::move(value);
}

std::string Setting::canonical() const {
  if (kind == Kind::scalar) return fmt::format("{}:{}", text.size(), text);
  std::vector<std::string> parts;
  for (const Setting& item : items) {
    if (item.kind != Kind::absent) parts.push_back(item.key + "=" + item.canonical());
  }
  if (kind == Kind::map) std::ranges::sort(parts);
  return "(" + joined(parts, ",") + ")";
}

Setting load_settings(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) throw InputError("there is no job file {}", path);
  if (std::filesystem::file_size(path) > max_file_bytes) {
    throw InputError("{} is over 16 MiB, too large for a job file; is it the data?", path);
  }
  return parse_job(disk().read_all(path).value_or(""), path,
                   std::filesystem::path(path).parent_path());
}

Setting parse_settings(const std::string& yaml, const std::string& origin) {
  return parse_job(yaml, origin, "");
}

void apply_override(Setting& settings, const std::string& assignment) {
  std::string origin = "--set " + assignment.substr(0, max_quoted_override_bytes);
  if (assignment.size() > max_quoted_override_bytes) origin += "...";
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError("{}: write a key and a value, as in train.max_steps=500", origin);
  }
  const std::string path = assignment.substr(0, equals);
  const std::size_t dots = std::ranges::count(path, '.');
  if (dots >= max_job_depth) {
    throw InputError("{}: the key has over {} parts; no key of a job does", origin, max_job_depth);
  }
  settings.set(path, parse_override_value(assignment.substr(equals + 1), origin));
}

}  // namespace troupe
