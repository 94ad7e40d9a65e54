#include "model/job/section.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <span>
#include <utility>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Kind = Setting::Kind;
using Names = std::vector<std::string>;
using StringMap = std::map<std::string, std::string>;

constexpr std::size_t max_quoted_key_bytes = 100;
/// Far more than the system takes, which leaves room for a glob with many alternatives.
constexpr std::size_t max_path_bytes = 65'536;

// Each `convert` returns what the key should have been, or nothing if it was that.
using Complaint = std::optional<std::string>;

Complaint convert(const Setting& setting, std::string& value, Range /*range*/) {
  if (setting.kind != Kind::scalar) return "text";
  value = setting.text;
  return std::nullopt;
}

Complaint convert(const Setting& setting, bool& value, Range /*range*/) {
  const std::string word = lower_case(setting.text);
  if (word != "true" && word != "false") return "true or false";
  value = word == "true";
  return std::nullopt;
}

template <class Number>
  requires std::is_arithmetic_v<Number>
Complaint convert(const Setting& setting, Number& value, Range range) {
  std::string digits = setting.text;
  std::erase(digits, '_');
  long double number = 0;  // Holds every 64-bit integer, and reads 1e6 too.
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  const bool whole = std::is_integral_v<Number>;
  if (error == std::errc() && end == last && number >= range.least && number <= range.most &&
      number >= std::numeric_limits<Number>::lowest() &&
      number <= std::numeric_limits<Number>::max() && (!whole || number == std::floor(number))) {
    value = static_cast<Number>(number);
    return std::nullopt;
  }
  const std::string kind = whole ? "a whole number" : "a number";
  if (range.least == above_zero.least) return kind + " above 0";
  if (range.most == below_one.most) return kind + " from 0 to below 1";
  if (range.most < Range{}.most)
    return fmt::format("{} from {} to {}", kind, range.least, range.most);
  return range.least > Range{}.least ? fmt::format("{}, {} or more", kind, range.least) : kind;
}

template <class T>
Complaint convert(const Setting& setting, std::vector<T>& values, Range range) {
  const bool is_list = setting.kind == Kind::list;
  const auto given = is_list ? std::span(setting.items) : std::span(&setting, 1);
  std::vector<T> items;
  for (const Setting& item : given) {
    if (const auto complaint = convert(item, items.emplace_back(), range)) {
      return "a list, each item " + *complaint;
    }
  }
  values = std::move(items);
  return std::nullopt;
}

Complaint convert(const Setting& setting, StringMap& values, Range range) {
  const bool fine =
      setting.kind == Kind::map && std::ranges::none_of(setting.items, [&](auto& item) {
        return convert(item, values[item.key], range).has_value();
      });
  return fine ? Complaint() : "a map from text to text";
}

template <class T>
Names types_of(const T& /*value*/) {
  if constexpr (std::is_same_v<T, bool>) return {"boolean"};
  if constexpr (std::is_same_v<T, StringMap>) return {"object"};
  if constexpr (std::is_arithmetic_v<T>) return {std::is_integral_v<T> ? "integer" : "number"};
  return {"string"};
}

template <class T>
Names types_of(const std::vector<T>& /*values*/) {
  return {types_of(T{}).front(), "array"};
}

template <class T>
std::string fallback_text(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return fmt::format("{}", value);
  }
  return "";
}

void add_once(Names& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

std::string place(const Setting& setting) {
  return setting.where.empty() ? "the job" : setting.where;
}

}  // namespace

Names Section::read_root(const Setting& settings, const Reader& reader) {
  Names paths_read;
  Section(&settings, "", nullptr, paths_read).run(reader);
  return paths_read;
}

KeyDescription Section::describe(const Reader& reader) {
  KeyDescription root;
  root.types = {"object"};
  Names paths_read;
  Section(nullptr, "", &root, paths_read).run(reader);
  return root;
}

void Section::run(const Reader& reader) {
  if (setting_ != nullptr && setting_->kind != Kind::map) {
    throw InputError("{}: {} should be a map of keys and values", place(*setting_),
                     path_.empty() ? "a job" : "`" + path_ + "`");
  }
  reader(*this);
  if (setting_ == nullptr) return;
  for (const Setting& item : setting_->items) {
    if (std::ranges::find(known_, item.key) != known_.end()) continue;
    throw InputError("{}: unknown key `{}`; the nearest known key is `{}`", place(item),
                     path_of(item.key.substr(0, max_quoted_key_bytes)),
                     nearest_name(item.key, known_));
  }
  if (!fault_.empty()) throw InputError("{}", fault_);
}

std::string Section::path_of(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() || key.empty() ? "" : ".", key);
}

const std::string& Section::where() const { return setting_ != nullptr ? setting_->where : path_; }

KeyDescription* Section::described(std::string_view key) {
  if (description_ == nullptr) return nullptr;
  auto& keys = description_->keys;
  const auto found = std::ranges::find(keys, key, &KeyDescription::key);
  return found != keys.end() ? &*found : &keys.emplace_back(KeyDescription{std::string(key)});
}

void Section::drop_fallback(std::string_view key) {
  if (KeyDescription* description = described(key)) description->fallback.clear();
}

const Setting* Section::visit(std::string_view key, const Names& types, std::string_view meaning) {
  known_.emplace_back(key);
  KeyDescription* description = described(key);
  if (description == nullptr) return setting_->find(key);
  for (const auto& type : types) add_once(description->types, type);
  if (description->meaning.find(meaning) == std::string::npos) {
    description->meaning += fmt::format("{}{}", description->meaning.empty() ? "" : " ", meaning);
  }
  if (!describing_type_.empty()) add_once(description->only_for, describing_type_);
  return nullptr;
}

void Section::check(bool fine, std::string_view key, const std::string& problem) {
  if (fine || setting_ == nullptr || !fault_.empty()) return;
  const Setting* at = setting_->find(key);
  fault_ =
      fmt::format("{}: `{}` {}", place(at != nullptr ? *at : *setting_), path_of(key), problem);
}

bool Section::holds(std::string_view key, Kind kind) const {
  if (setting_ == nullptr) return true;
  const Setting* given = setting_->find(key);
  return (given == nullptr ? Kind::absent : given->kind) == kind;
}

template <class T>
bool Section::read(std::string_view key, T& value, std::string_view meaning, Range range) {
  KeyDescription* description = described(key);
  if (description != nullptr) {
    const bool differs =
        !description->types.empty() && description->fallback != fallback_text(value);
    description->fallback = differs ? "" : fallback_text(value);
    description->range = range;
  }
  const Setting* given = visit(key, types_of(value), meaning);
  if (given == nullptr) return false;
  if (const auto complaint = convert(*given, value, range)) {
    check(false, key,
          "should be " + *complaint +
              (given->kind == Kind::scalar ? ", not " + in_quotes(given->text) : ""));
  }
  return true;
}

template bool Section::read(std::string_view, bool&, std::string_view, Range);
template bool Section::read(std::string_view, int&, std::string_view, Range);
template bool Section::read(std::string_view, std::int64_t&, std::string_view, Range);
template bool Section::read(std::string_view, float&, std::string_view, Range);
template bool Section::read(std::string_view, double&, std::string_view, Range);
template bool Section::read(std::string_view, std::vector<double>&, std::string_view, Range);
template bool Section::read(std::string_view, std::string&, std::string_view, Range);
template bool Section::read(std::string_view, std::vector<int>&, std::string_view, Range);
template bool Section::read(std::string_view, std::vector<float>&, std::string_view, Range);
template bool Section::read(std::string_view, Names&, std::string_view, Range);
template bool Section::read(std::string_view, StringMap&, std::string_view, Range);

bool Section::read_paths(std::string_view key, Names& paths, std::string_view meaning) {
  if (!read(key, paths, meaning)) return false;
  const std::filesystem::path folder = setting_->find(key)->folder;
  for (std::string& path : paths) {
    if (path.size() > max_path_bytes) {
      throw InputError("{}: `{}` has {} characters, too many for a path; give a shorter one",
                       place(*setting_->find(key)), path_of(key), path.size());
    }
    check(
        path.find("://") == std::string::npos, key,
        fmt::format("is {}, but Troupe reads and writes only files. Mount the bucket (with gcsfuse "
                    "or Mountpoint for S3, say) and give the path of the mount",
                    path));
    check(!path.empty(), key, "is empty; give a path");
    path = (folder / path).lexically_normal();
    paths_read_.push_back(path);
  }
  return true;
}

bool Section::read_path(std::string_view key, std::string& path, std::string_view meaning) {
  if (setting_ == nullptr) return read(key, path, meaning);
  Names paths;
  if (!read_paths(key, paths, meaning)) return false;
  check(paths.size() == 1, key, "should be one path");
  if (!paths.empty()) path = paths.front();
  return true;
}

bool Section::choose(std::string_view key, std::string& value, const Names& names,
                     std::string_view meaning) {
  std::string given = value;
  const bool found = read(key, given, meaning);
  if (KeyDescription* description = described(key)) description->choices = names;
  if (!found) return false;
  const auto match =
      std::ranges::find_if(names, [&](auto& name) { return same_name(name, given); });
  if (match != names.end()) {
    value = *match;
    return true;
  }
  check(false, key,
        fmt::format("is {}; did you mean `{}`? It takes {}", in_quotes(given),
                    nearest_name(given, names), joined(names, ", ")));
  return true;
}

void Section::by_type(const Names& types, std::string fallback, std::string_view meaning,
                      const std::function<void(const std::string&)>& reader) {
  const std::string earlier = std::exchange(fault_, "");
  choose("type", fallback, types, meaning);
  if (setting_ == nullptr) {
    for (const auto& type : types) reader(describing_type_ = type);
    describing_type_.clear();
    return;
  }
  check(!fallback.empty(), "type", "is missing. It takes " + joined(types, ", "));
  // With no type to go by, every other key would look unknown.
  if (!fault_.empty()) throw InputError("{}", fault_);
  fault_ = earlier;
  reader(fallback);
}

bool Section::section(std::string_view key, std::string_view meaning, const Reader& reader) {
  const Setting* given = visit(key, {"object"}, meaning);
  if (given != nullptr || setting_ == nullptr)
    Section(given, path_of(key), described(key), paths_read_).run(reader);
  return given != nullptr;
}

bool Section::sections(std::string_view key, std::string_view meaning, const Reader& reader) {
  const Setting* given = visit(key, {"object", "array"}, meaning);
  if (setting_ == nullptr) Section(nullptr, path_of(key), described(key), paths_read_).run(reader);
  if (given == nullptr) return false;
  if (given->kind != Kind::list) {
    Section(given, path_of(key), nullptr, paths_read_).run(reader);
    return true;
  }
  for (std::size_t i = 0; i < given->items.size(); ++i) {
    Section(&given->items[i], fmt::format("{}.{}", path_of(key), i), nullptr, paths_read_)
        .run(reader);
  }
  return true;
}

}  // namespace troupe
