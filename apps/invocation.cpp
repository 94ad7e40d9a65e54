#include <cmath>

#include "actors/cluster/cluster.hpp"
#include "apps/command.hpp"
#include "apps/troupe/program.hpp"
#include "model/input/spelling.hpp"
#include "model/names.hpp"

namespace troupe {

std::vector<Flag> with_job_flags(std::vector<Flag> own) {
  own.insert(own.begin(),
             {{"model-dir", "DIR",
               "Where checkpoints and summaries are, in place of the job's `model_dir`."},
              {.name = "set",
               .value = "KEY=VALUE",
               .help = "Changes a key of the job, as in train.max_steps=500. May be repeated.",
               .may_repeat = true}});
  return own;
}

std::string Invocation::text(const std::string& flag, const std::string& fallback) const {
  return has(flag) ? flags.find(flag)->second : fallback;
}

std::vector<std::string> Invocation::all(const std::string& flag) const {
  std::vector<std::string> values;
  for (auto [given, end] = flags.equal_range(flag); given != end; ++given)
    values.push_back(given->second);
  return values;
}

std::string Invocation::require(const std::string& flag) const {
  if (text(flag).empty()) throw InputError("--{} is needed; see --help", flag);
  return text(flag);
}

double Invocation::number(const std::string& flag, double fallback, double least,
                          double most) const {
  if (!has(flag)) return fallback;
  const auto value = parse_number<double>(text(flag), Decimal::point);
  if (!value || *value < least || *value > most)
    throw InputError("--{} is {}, but should be a number from {} to {}", flag,
                     in_quotes(text(flag)), least, most);
  return *value;
}

std::size_t Invocation::count(const std::string& flag, std::size_t fallback, std::size_t least,
                              std::size_t most) const {
  const double value = number(flag, static_cast<double>(fallback), static_cast<double>(least),
                              static_cast<double>(most));
  if (value != std::floor(value))
    throw InputError("--{} is {}, but should be a whole number", flag, text(flag));
  return static_cast<std::size_t>(value);
}

Job Invocation::job(const std::string& model_dir) const {
  if (operand.empty() && built_in_job == nullptr)
    throw InputError("a job file is needed; see --help");
  Setting settings = operand.empty() ? *built_in_job : load_settings(operand);
  for (const std::string& assignment : all("set")) apply_override(settings, assignment);
  const auto use_folder = [&](const std::string& origin, Setting folder) {
    folder.where = origin;
    if (!folder.text.empty()) settings.set("model_dir", std::move(folder));
  };
  if (settings.find("model_dir") == nullptr)
    use_folder("AIP_MODEL_DIR", process_environment()("AIP_MODEL_DIR").value_or(""));
  use_folder("TF_CONFIG", model_dir);
  if (has("model-dir")) use_folder("--model-dir", require("model-dir"));
  return read_job(settings, std::make_shared<Registry>(program.registry));
}

std::vector<std::string> Invocation::job_arguments() const {
  std::vector<std::string> arguments;
  if (!operand.empty()) arguments.push_back(operand.starts_with('-') ? "./" + operand : operand);
  for (const auto& [flag, value] : flags) {
    if (flag == "set" || flag == "model-dir")
      arguments.push_back(fmt::format("--{}={}", flag, value));
  }
  return arguments;
}

Log Invocation::log() const {
  return [&out = terminal](std::string_view line) { out.log(line); };
}

}  // namespace troupe
