#include "model/results/scorecard.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "model/export/export.hpp"
#include "model/names.hpp"
#include "model/results/evaluate.hpp"
#include "model/results/events.hpp"

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scorecard::Best, value, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scorecard, job, step, is_final, sets, best, stop_reason)

namespace {

std::string scorecard_path(const Job& job) { return job.model_dir + "/eval/results.json"; }

double value_of(const Goal& goal, const std::map<std::string, MetricValues>& sets) {
  const MetricValues& metrics = sets.at(goal.set);
  if (metrics.contains(goal.metric)) return metrics.at(goal.metric);
  std::vector<std::string> names;
  for (const auto& entry : metrics) names.push_back(entry.first);
  throw InputError("`evaluation` watches the metric {}, but the model has only {}",
                   in_quotes(goal.metric), name_list(names));
}

/// Returns the best so far, which is the present result if that is better.
const Scorecard::Best& contest(Scorecard& scorecard, const std::string& watcher, const Goal& goal) {
  const Scorecard::Best now{value_of(goal, scorecard.sets), scorecard.step};
  const std::string key = fmt::format("{}: {} {} on '{}'", watcher,
                                      goal.higher ? "highest" : "lowest", goal.metric, goal.set);
  Scorecard::Best& best = scorecard.best.try_emplace(key, now).first->second;
  if (goal.improves(now.value, best.value)) best = now;
  return best;
}

std::string reason_to_stop(Scorecard& scorecard, const EarlyStopping& rule) {
  if (std::cmp_less(scorecard.step, rule.min_steps)) return "";
  const double value = value_of(rule.goal, scorecard.sets);
  if (rule.threshold && rule.goal.improves(value, *rule.threshold)) {
    return fmt::format("early stopping, as {} has reached {:.6g}", rule.goal.metric, value);
  }
  const std::uint64_t since = contest(scorecard, "early stopping", rule.goal).step;
  if (!rule.patience_steps || scorecard.step < since + *rule.patience_steps) return "";
  return fmt::format("early stopping, as {} has not improved since step {}", rule.goal.metric,
                     since);
}

void run_exporter(const ExporterSpec& exporter, Workspace& workspace, TrainedModel& trained,
                  double time, const Log& log) {
  Files& files = workspace.files();
  const std::string folder = workspace.job().model_dir + "/export/" + exporter.name;
  std::vector<std::string> earlier;
  for (const std::string& name : files.list(folder)) {
    if (name.starts_with("temp-")) files.remove(fmt::format("{}/{}", folder, name));
    if (name.size() == 10 && name.find_first_not_of("0123456789") == std::string::npos)
      earlier.push_back(name);
  }
  const auto stamp =
      std::max(static_cast<long long>(time), earlier.empty() ? 0 : std::stoll(earlier.back()) + 1);
  const std::string staged = folder + "/temp-" + files.unique_word();
  export_model(
      trained, exporter.format, files,
      staged + (exporter.format == ExportFormat::onnx ? "/model.onnx" : "/model.safetensors"), log);
  const std::string done = fmt::format("{}/{:010}", folder, stamp);
  files.rename(staged, done);
  log(fmt::format("exported step {} to {}", trained.step(), done));
  for (std::size_t i = 0; exporter.keep > 0 && i + exporter.keep <= earlier.size(); ++i)
    files.remove(folder + "/" + earlier[i]);
}

void write_summaries(Workspace& workspace, const std::string& set, const MetricValues& metrics,
                     const TrainedModel& trained, double time) {
  std::string values = summary::text("checkpoint_path", trained.origin());
  for (const auto& [name, value] : metrics) {
    if (name != "global_step") values += summary::scalar(name, value);
  }
  EventWriter& writer = workspace.evaluation_events(set, time);
  writer.add(time, trained.step(), values);
  writer.flush();
}

}  // namespace

Scorecard Scorecard::read(const Workspace& workspace) {
  Scorecard scorecard;
  try {
    if (const auto text = workspace.files().read_all(scorecard_path(workspace.job())))
      scorecard = nlohmann::json::parse(*text).get<Scorecard>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  if (scorecard.job != workspace.job().fingerprint) return {.best = std::move(scorecard.best)};
  return scorecard;
}

void Scorecard::judge(Workspace& workspace, TrainedModel& trained, bool final, double time,
                      const Log& log) {
  const EvaluationSpec& spec = workspace.job().evaluation;
  const bool is_repeat = job != 0 && step == trained.step();
  const bool was_final = is_repeat && is_final;
  job = workspace.job().fingerprint;
  step = trained.step();
  is_final = final;
  for (const EvalSet& set : spec.sets) {
    MetricValues& metrics = sets[set.name] = evaluate(trained, set, log);
    // JSON has no other numbers, and such a result must lose every comparison.
    for (auto& entry : metrics)
      entry.second =
          std::isfinite(entry.second) ? entry.second : std::numeric_limits<double>::max();
    if (!is_repeat) write_summaries(workspace, set.name, metrics, trained, time);
  }
  for (const ExporterSpec& exporter : spec.exporters) {
    const bool is_due =
        exporter.when == ExporterSpec::When::final
            ? final && !was_final
            : !is_repeat &&
                  (exporter.when == ExporterSpec::When::latest ||
                   contest(*this, "exporter " + exporter.name, exporter.goal).step == step);
    if (is_due) run_exporter(exporter, workspace, trained, time, log);
  }
  if (spec.early_stopping && stop_reason.empty())
    stop_reason = reason_to_stop(*this, *spec.early_stopping);
  workspace.files().replace(scorecard_path(workspace.job()), nlohmann::json(*this).dump(1), true);
}

}  // namespace troupe
