#include "model/job/setting.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_job_bytes = std::size_t{16} << 20U;

/// Aliases let a short file describe an endless tree, so both its size and depth are bounded.
class Converter {
 public:
  Converter(std::string origin, std::string folder, bool with_lines)
      : origin_(std::move(origin)), folder_(std::move(folder)), with_lines_(with_lines) {}

  Setting parse(const std::string& yaml) {
    try {
      return convert(YAML::Load(yaml), 0);
    } catch (const YAML::Exception& error) {
      throw InputError("{}: this is not valid YAML: {}", where(error.mark), error.msg);
    }
  }

 private:
  std::string where(const YAML::Mark& mark) const {
    return with_lines_ ? fmt::format("{}:{}", origin_, std::max(mark.line, 0) + 1) : origin_;
  }

  Setting convert(const YAML::Node& node, int depth) {
    if (depth > 32 || ++count_ > 500'000) {
      throw InputError("{}: the job has over 500,000 values or 32 levels", where(node.Mark()));
    }
    Setting setting;
    if (node.IsScalar()) setting = node.Scalar();
    if (node.IsSequence()) {
      setting.kind = Setting::Kind::list;
      for (const auto& item : node) setting.items.push_back(convert(item, depth + 1));
    }
    if (node.IsMap()) {
      setting.kind = Setting::Kind::map;
      for (const auto& entry : node) {
        const auto key = entry.first.as<std::string>();
        if (setting.find(key) != nullptr) {
          throw InputError("{}: the key {} is given twice; keep one", where(entry.first.Mark()),
                           in_quotes(key));
        }
        Setting& value = setting.items.emplace_back(convert(entry.second, depth + 1));
        value.key = key;
        value.where = where(entry.first.Mark());
      }
    }
    setting.where = where(node.Mark());
    setting.folder = folder_;
    return setting;
  }

  std::string origin_;
  std::string folder_;
  bool with_lines_;
  std::size_t count_ = 0;
};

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
  if (std::filesystem::file_size(path) > most_job_bytes) {
    throw InputError("{} is over 16 MiB, too large for a job file; is it the data?", path);
  }
  return Converter(path, std::filesystem::path(path).parent_path(), true)
      .parse(disk().read_all(path).value_or(""));
}

Setting parse_settings(const std::string& yaml, const std::string& origin) {
  return Converter(origin, "", true).parse(yaml);
}

void apply_override(Setting& settings, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError("--set {}: write a key and a value, as in train.max_steps=500", assignment);
  }
  const std::string value = assignment.substr(equals + 1);
  Converter converter("--set " + assignment, "", false);
  // A glob or a pattern may begin with a character that means something else in YAML.
  const bool literal = value.find_first_of("*^>|!&%@") == 0;
  Setting parsed = converter.parse(literal ? "x" : value);
  if (literal) parsed.text = value;
  settings.set(std::string_view(assignment).substr(0, equals), std::move(parsed));
}

}  // namespace troupe
