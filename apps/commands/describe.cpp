// What is made from the definitions that the program itself runs on.

#include <iostream>
#include <nlohmann/json.hpp>

#include "apps/command.hpp"
#include "apps/troupe/program.hpp"
#include "model/job/section.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using nlohmann::ordered_json;

bool has_type(const KeyDescription& key, const std::string& type) {
  return std::ranges::count(key.types, type) > 0;
}

ordered_json schema_of(const KeyDescription& key) {
  ordered_json one = ordered_json::object();
  std::vector<std::string> types = key.types;
  std::erase(types, "array");
  // YAML reads a bare 1 or true as a number or a boolean, and Troupe takes either as text.
  if (has_type(key, "string") && key.choices.empty())
    types.insert(types.end(), {"number", "boolean"});
  std::ranges::sort(types);
  types.erase(std::unique(types.begin(), types.end()), types.end());
  one["type"] = types.empty() ? std::vector<std::string>{"object"} : types;
  if (!key.choices.empty()) one["enum"] = key.choices;
  if (key.range.least > Range().least) one["minimum"] = key.range.least;
  if (key.range.most < Range().most) one["maximum"] = key.range.most;
  for (const KeyDescription& inner : key.keys) {
    ordered_json& property = one["properties"][inner.key];
    property = property.is_null() ? schema_of(inner)
                                  : ordered_json{{"description", inner.meaning},
                                                 {"anyOf", {property, schema_of(inner)}}};
  }
  if (!key.keys.empty()) one["additionalProperties"] = false;
  if (has_type(key, "array")) one = {{"anyOf", {one, {{"type", "array"}, {"items", one}}}}};
  if (!key.meaning.empty()) one["description"] = key.meaning;
  return one;
}

std::string cell(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped += c == '|' ? "\\|" : std::string(1, c);
  return escaped;
}

std::string reference_of(const KeyDescription& map, const std::string& path) {
  std::string text =
      fmt::format("\n## {}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n",
                  path.empty() ? "The top level" : "`" + path + "`");
  for (const KeyDescription& key : map.keys) {
    const std::string takes =
        key.choices.empty() ? joined(key.types, ", ") : "`" + joined(key.choices, "` `") + "`";
    const std::string scope =
        key.only_for.empty() ? "" : fmt::format("For {}. ", joined(key.only_for, ", "));
    text += fmt::format("| `{}` | {} | {} | {}{} |\n", key.key, takes, key.fallback, scope,
                        cell(key.meaning));
  }
  for (const KeyDescription& key : map.keys) {
    if (!key.keys.empty() && !key.key.ends_with("_optimizer"))
      text += reference_of(key, path.empty() ? key.key : path + "." + key.key);
  }
  return text;
}

std::string roff(const std::string& text) {
  std::string escaped = "\\&";
  for (const char c : text) escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : std::string(1, c);
  return escaped;
}

std::string man_page() {
  std::string text = fmt::format(
      ".TH TROUPE 1 \"\" \"troupe {}\"\n.SH NAME\ntroupe \\- train models on parameter "
      "servers\n.SH SYNOPSIS\n"
      ".B troupe\nCOMMAND [JOB] [FLAGS]\n.SH COMMANDS\n",
      version());
  for (const Command& command : all_commands()) {
    text += fmt::format(".SS {} {}\n{}\n{}\n", command.name, command.operand, roff(command.summary),
                        roff(command.details));
    for (const Flag& flag : command.flags) {
      text += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", roff("--" + flag.name),
                          flag.choices.empty() ? flag.value : joined(flag.choices, "|"),
                          roff(flag.help));
    }
  }
  return text +
         ".SH ENVIRONMENT\nTF_CONFIG, CLUSTER_SPEC, AIP_MODEL_DIR, CUDA_VISIBLE_DEVICES, and those "
         "that srun sets.\n"
         ".SH EXIT STATUS\n0 done; 2 a wrong job, flag or data file; 1 another lasting failure; "
         "128 and up worth a restart.\n";
}

std::string completion() {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : all_commands()) {
    names.push_back(command.name);
    std::string flags = "--help";
    for (const Flag& flag : command.flags) {
      flags += " --" + flag.name;
      if (!flag.choices.empty())
        cases += fmt::format("    {}\\ --{}\\ *) words='{}' ;;\n", command.name, flag.name,
                             joined(flag.choices, " "));
    }
    cases += fmt::format("    {}\\ *\\ -*) words='{}' ;;\n", command.name, flags);
  }
  return fmt::format(R"sh(_troupe() {{
  local words=
  ((COMP_CWORD > 1)) || words='{} --help --version'
  case "${{COMP_WORDS[1]}} $3 $2" in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _troupe troupe
)sh",
                     joined(names, " "), cases);
}

int describe(const Invocation& call) {
  const KeyDescription job = describe_job(std::make_shared<Registry>(call.program.registry));
  if (call.operand == "schema") {
    ordered_json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                        {"title", "A Troupe job"}};
    schema.update(schema_of(job));
    std::cout << schema.dump(1) << '\n';
  } else if (call.operand == "reference") {
    std::cout << "# Keys of a job\n\nThis page is the output of `troupe describe reference`. Where "
                 "a key takes an array, one value will do.\n"
              << reference_of(job, "");
  } else if (call.operand == "man" || call.operand == "completion") {
    std::cout << (call.operand == "man" ? man_page() : completion());
  } else {
    throw InputError("describe takes reference, schema, man or completion");
  }
  return 0;
}

}  // namespace

Command describe_command() {
  return {"describe",
          "WHAT",
          "Prints the keys of a job, its JSON Schema, the man page or bash completion.",
          "WHAT is reference, schema, man or completion.",
          {},
          describe};
}

}  // namespace troupe
