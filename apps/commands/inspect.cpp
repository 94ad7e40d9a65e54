#include <cmath>
#include <filesystem>
#include <iostream>

#include "apps/command.hpp"
#include "model/checkpoint/checkpoint.hpp"
#include "model/names.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

using TextRow = std::vector<std::string>;

/// Statistics of the values of one variable.
class Statistics {
 public:
  void add(float value) {
    if (count_ == 0) shift_ = value;
    ++count_;
    sum_ += value - shift_;
    squares_ += (value - shift_) * (value - shift_);
    zeros_ += value == 0 ? 1 : 0;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }

  TextRow describe(const std::string& name, const Shape& shape) const {
    if (count_ == 0) return {name, shape_text(shape), "empty"};
    const double mean = sum_ / count_;
    const auto text = [](double value) { return fmt::format("{:.4g}", value); };
    return {name,
            shape_text(shape),
            text(mean + shift_),
            text(std::sqrt(std::max(0.0, squares_ / count_ - mean * mean))),
            text(min_),
            text(max_),
            fmt::format("{:.0f}%", 100 * zeros_ / count_)};
  }

 private:
  double count_ = 0;
  double shift_ = 0;  // Sums around the first value lose no digits to a large mean.
  double sum_ = 0;
  double squares_ = 0;
  double zeros_ = 0;
  float min_ = INFINITY;
  float max_ = -INFINITY;
};

std::vector<TextRow> describe_variables(const VariableSource& source) {
  std::vector<VariableSource::Request> requests;
  std::vector<Shape> shapes;
  for (const auto& entry : source.shapes()) {
    requests.push_back({entry.first});
    shapes.push_back(source.stored_shape(entry.first));
  }
  std::vector<Statistics> statistics(requests.size());
  source.read_many(requests, 0, [&](std::size_t i, const SourceRows& rows) {
    for (std::size_t row = 0; row < rows.ids.size(); ++row) {
      for (const float value : std::span(rows.values + row * rows.stride, row_width(shapes[i])))
        statistics[i].add(value);
    }
  });
  std::vector<TextRow> table{{"variable", "shape", "mean", "stddev", "min", "max", "zeros"}};
  for (std::size_t i = 0; i < requests.size(); ++i)
    table.push_back(statistics[i].describe(requests[i].name, shapes[i]));
  return table;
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
  std::cout << '\n' << table_text(describe_variables(*source));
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
