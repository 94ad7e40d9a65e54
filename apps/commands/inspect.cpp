#include <cmath>
#include <filesystem>
#include <iostream>

#include "apps/command.hpp"
#include "model/checkpoint/checkpoint.hpp"
#include "model/names.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

std::vector<std::string> describe_variable(const VariableSource& source, const std::string& name,
                                           const Shape& shape) {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double zeros = 0;
  float least = INFINITY;
  float most = -INFINITY;
  double shift = 0;  // Sums around the first value lose no digits to a large mean.
  source.read(name, nullptr, 0, [&](const SourceRows& rows) {
    for (std::size_t row = 0; row < rows.ids.size(); ++row) {
      for (const float value : std::span(rows.values + row * rows.stride, row_width(shape))) {
        if (count++ == 0) shift = value;
        mean += value - shift;
        squares += (value - shift) * (value - shift);
        zeros += value == 0 ? 1 : 0;
        least = std::min(least, value);
        most = std::max(most, value);
      }
    }
  });
  if (count == 0) return {name, shape_text(shape), "empty"};
  mean /= count;
  const auto text = [](double value) { return fmt::format("{:.4g}", value); };
  return {name,
          shape_text(shape),
          text(mean + shift),
          text(std::sqrt(std::max(0.0, squares / count - mean * mean))),
          text(least),
          text(most),
          fmt::format("{:.0f}%", 100 * zeros / count)};
}

int inspect(const Invocation& call) {
  const std::string ending = std::filesystem::path(call.operand).extension();
  const bool is_job =
      call.operand.empty() || ending == ".yaml" || ending == ".yml" || ending == ".json";
  const std::string path = is_job && !call.has("model-dir") ? call.job().model_dir
                                                            : call.text("model-dir", call.operand);
  const auto source = open_variables(disk(), path);
  std::cout << source->description() << '\n';
  if (const auto step = source->step()) std::cout << "step: " << *step << '\n';
  std::vector<std::string> steps;
  for (const std::uint64_t step : CheckpointStore(disk(), path).steps())
    steps.push_back(std::to_string(step));
  if (!steps.empty()) std::cout << "checkpoints: " << joined(steps, ", ") << '\n';
  std::vector<std::vector<std::string>> rows{
      {"variable", "shape", "mean", "stddev", "min", "max", "zeros"}};
  for (const auto& [name, shape] : source->shapes())
    rows.push_back(describe_variable(*source, name, shape));
  std::cout << '\n' << table_text(rows);
  return 0;
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "PATH",
          "Lists the variables of a checkpoint, with statistics.",
          "PATH is a job file, a model_dir or checkpoint of Troupe or TensorFlow, or a safetensors "
          "file.",
          with_job_flags({}),
          inspect};
}

}  // namespace troupe
