#include "model/results/scorecard.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "model/export/export.hpp"
#include "model/names.hpp"
#include "model/results/evaluate.hpp"
#include "model/results/events.hpp"

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Scorecard::Best, value, step, rows_checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Scorecard, job, step, is_final, sets,
                                                rows_checksums, best, stop_reason)

namespace {

std::string scorecard_path(const Job& job) { return job.model_dir + "/eval/results.json"; }

/// Nothing if the metric is undefined this time.
std::optional<double> value_of(const Goal& goal, const Scorecard& scorecard) {
  const MetricValues& metrics = scorecard.sets.at(goal.set);
  const auto found = metrics.find(goal.metric);
  if (found == metrics.end() || !std::isfinite(found->second)) return std::nullopt;
  return found->second;
}

/// Returns the step of the best result so far, which is the present one if that is better.
std::uint64_t contest(Scorecard& scorecard, const std::string& watcher, const Goal& goal,
                      double value, const Log& log) {
  const Scorecard::Best now{value, scorecard.step, scorecard.rows_checksums.at(goal.set)};
  const std::string key = fmt::format("{}: {} {} on '{}'", watcher,
                                      goal.higher ? "highest" : "lowest", goal.metric, goal.set);
  Scorecard::Best& best = scorecard.best.try_emplace(key, now).first->second;
  if (best.rows_checksum == 0) best.rows_checksum = now.rows_checksum;  // Format 1 stored none.
  const bool is_comparable = best.rows_checksum == now.rows_checksum;
  if (!is_comparable) log(watcher + " starts afresh, as its best score was on other eval data");
  if (!is_comparable || goal.improves(now.value, best.value)) best = now;
  return best.step;
}

std::string reason_to_stop(Scorecard& scorecard, const EarlyStopping& rule, const Log& log) {
  const auto value = value_of(rule.goal, scorecard);
  if (!value || std::cmp_less(scorecard.step, rule.min_steps)) return "";
  if (rule.threshold && rule.goal.improves(*value, *rule.threshold)) {
    return fmt::format("early stopping, as {} has reached {:.6g}", rule.goal.metric, *value);
  }
  const std::uint64_t since = contest(scorecard, "early stopping", rule.goal, *value, log);
  if (!rule.patience_steps || scorecard.step < since + *rule.patience_steps) return "";
  return fmt::format("early stopping, as {} has not improved since step {}", rule.goal.metric,
                     since);
}

bool is_best(Scorecard& scorecard, const ExporterSpec& exporter, const Log& log) {
  const auto value = value_of(exporter.goal, scorecard);
  return value && contest(scorecard, "exporter " + exporter.name, exporter.goal, *value, log) ==
                      scorecard.step;
}

/// JSON has no NaN: an undefined metric is written as null.
Scorecard parse_scorecard(const std::string& text) {
  auto stored = nlohmann::json::parse(text);
  for (auto& metrics : stored.at("sets")) {
    for (auto& value : metrics) {
      if (value.is_null()) value = NAN;
    }
  }
  return stored.get<Scorecard>();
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
    if (name != "global_step" && std::isfinite(value)) values += summary::scalar(name, value);
  }
  EventWriter& writer = workspace.evaluation_events(set, time);
  writer.add(time, trained.saved_step(), values);
  writer.flush();
}

}  // namespace

Scorecard Scorecard::read(const Workspace& workspace) {
  Scorecard scorecard;
  try {
    if (const auto text = workspace.files().read_all(scorecard_path(workspace.job())))
      scorecard = parse_scorecard(*text);
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  if (scorecard.job != workspace.job().fingerprint) return {.best = std::move(scorecard.best)};
  return scorecard;
}

void Scorecard::judge(Workspace& workspace, TrainedModel& trained, bool final, double time,
                      const Log& log) {
  const EvaluationSpec& spec = workspace.job().evaluation;
  const bool was_judged = job != 0 && step == trained.saved_step();
  const bool was_final = was_judged && is_final;
  // At its end, a job may have gone back to better weights than those that were judged.
  const bool is_repeat = was_final || (was_judged && trained.step() == trained.saved_step());
  job = workspace.job().fingerprint;
  step = trained.saved_step();
  is_final = final;
  for (const EvalSet& set : spec.sets) {
    const Evaluation result = evaluate(trained, set, final ? log : nullptr);
    sets[set.name] = result.metrics;
    rows_checksums[set.name] = result.rows_checksum;
    if (!is_repeat) write_summaries(workspace, set.name, result.metrics, trained, time);
  }
  for (const ExporterSpec& exporter : spec.exporters) {
    using When = ExporterSpec::When;
    bool is_due = !is_repeat;
    if (exporter.when == When::final) is_due = final && !was_final;
    if (exporter.when == When::best) is_due = is_due && is_best(*this, exporter, log);
    if (is_due) run_exporter(exporter, workspace, trained, time, log);
  }
  if (spec.early_stopping && stop_reason.empty()) {
    stop_reason = reason_to_stop(*this, *spec.early_stopping, log);
  }
  workspace.files().replace(scorecard_path(workspace.job()), nlohmann::json(*this).dump(1), true);
}

}  // namespace troupe
