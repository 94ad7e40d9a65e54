#include <algorithm>
#include <set>

#include "model/job/parts.hpp"

namespace troupe {
namespace {

/// Names become folders under model_dir.
void check_folder_name(Section& section, const std::string& name, std::set<std::string>& taken) {
  const bool plain = std::ranges::all_of(
      name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
  section.check(plain && !name.empty(), "name", "should have only letters, digits, - and _");
  section.check(taken.insert(name).second, "name", "is used twice; give each its own");
}

void read_goal(Section& section, const std::vector<EvalSet>& sets, Goal& goal) {
  section.read("metric", goal.metric, "The metric to watch.");
  if (!section.read("set", goal.set, "Its eval set. Left out: the first.") && !sets.empty()) {
    goal.set = sets.front().name;
  }
  section.check(std::ranges::find(sets, goal.set, &EvalSet::name) != sets.end(), "set",
                "names no eval set; give `data.eval` or `evaluation.sets`");
  std::string direction;
  section.choose("goal", direction, {"lower", "higher"},
                 "Which way is better. Left out: lower for a loss or an error, else higher.");
  const bool is_cost = goal.metric.find("loss") != std::string::npos ||
                       goal.metric.find("error") != std::string::npos;
  goal.higher = direction.empty() ? !is_cost : direction == "higher";
}

void read_exporter(Section& section, const std::vector<EvalSet>& sets, ExporterSpec& exporter) {
  std::string chosen;
  section.by_type({"latest", "best", "final"}, "",
                  "Exports at each evaluation, at each better one, or at the last.",
                  [&](const std::string& type) {
                    chosen = type;
                    if (type == "final") exporter.when = ExporterSpec::When::final;
                    if (type != "best") return;
                    exporter.when = ExporterSpec::When::best;
                    read_goal(section, sets, exporter.goal);
                  });
  if (!section.read("name", exporter.name, "Its folder under `export`. Left out: its type.")) {
    exporter.name = chosen;
  }
  section.choose("format", exporter.format, {"safetensors", "onnx"}, "What it writes.");
  section.read("keep", exporter.keep, "How many to keep; 0 keeps all.", at_least(0));
}

void read_early_stopping(Section& section, const std::vector<EvalSet>& sets, EarlyStopping& rule) {
  read_goal(section, sets, rule.goal);
  section.read("threshold", rule.threshold, "Stops once the metric is better than this.");
  section.read("patience_steps", rule.patience_steps,
               "Stops this many steps after the best result.", at_least(1));
  section.read("min_steps", rule.min_steps, "Earlier evaluations are ignored.", at_least(0));
  section.check(rule.threshold || rule.patience_steps, "threshold",
                "or `patience_steps` is needed");
}

}  // namespace

void read_evaluation(Section& section, Job& job) {
  EvaluationSpec& spec = job.evaluation;
  spec.during_training = true;
  constexpr std::string_view steps_meaning = "Reads only this many batches. Left out: everything.";
  std::optional<std::int64_t> steps;
  section.read("steps", steps, steps_meaning, at_least(1));
  for (EvalSet& set : spec.sets) set.steps = steps;
  std::set<std::string> set_names;
  section.sections("sets", "Named eval sets, beside `data.eval`.", [&](Section& item) {
    EvalSet& set = spec.sets.emplace_back(EvalSet{"", {}, steps});
    item.require("name", set.name, "Its summaries go to `eval_<name>`.");
    check_folder_name(item, set.name, set_names);
    item.check(read_data_set(item, "data", "As `data.train`.", *job.registry, set.data), "data",
               "is missing");
    item.read("steps", set.steps, steps_meaning, at_least(1));
  });
  section.read("every_steps", spec.every_steps,
               "Saves and evaluates at each multiple of this step. With no `every_secs` either: "
               "every checkpoint.",
               at_least(1));
  section.read("every_secs", spec.every_secs, "Saves and evaluates this often.", {0.001, 1e8});
  section.read("start_delay_secs", spec.start_delay_secs, "Before the first evaluation.", {0, 1e8});
  section.read("throttle_secs", spec.throttle_secs,
               "The least time from the start of one evaluation to the next. The last never waits.",
               {0, 1e8});
  section.read("deadline_secs", spec.deadline_secs,
               "How long the chief waits for an evaluator task's last result.", {0, 1e8});
  std::set<std::string> exporter_names;
  section.sections("exporters", "They write to `export/<name>/<time>`.", [&](Section& item) {
    read_exporter(item, spec.sets, spec.exporters.emplace_back());
    check_folder_name(item, spec.exporters.back().name, exporter_names);
  });
  section.section(
      "early_stopping", "Ends the whole job when a metric says so.",
      [&](Section& rule) { read_early_stopping(rule, spec.sets, spec.early_stopping.emplace()); });
}

}  // namespace troupe
