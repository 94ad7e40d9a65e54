#include "model/preflight.hpp"

#include "model/export/export.hpp"
#include "model/names.hpp"
#include "model/results/evaluate.hpp"

namespace troupe {
namespace {

/// Reads the start of each file.
void check_eval_set(const Model& model, const EvalSet& set) {
  const Dataset data(set.data, model.job.data, model.encoding, {}, nullptr);
  if (set.data.arrays) {
    for (const std::string& path : set.data.arrays->files()) FileStamp::of(path);
  }
  const Tally tally = data.each_part([](const Examples& part) { return part.rows == 0; });
  if (tally.rows == 0) throw InputError("{} has no rows to evaluate on", data.name());
  for (std::size_t file = 0; data.files() != nullptr && file < data.files()->paths().size();
       ++file) {
    data.files()->block_reader(file);
  }
}

void check_goal(const Goal& goal, const std::vector<std::string>& metrics) {
  if (std::ranges::count(metrics, goal.metric) > 0) return;
  throw InputError("`evaluation` watches the metric {}, but the model has only {}",
                   in_quotes(goal.metric), name_list(metrics));
}

}  // namespace

void check_ending(const Model& model) {
  const EvaluationSpec& spec = model.job.evaluation;
  const auto metrics = metric_names(model);
  if (spec.early_stopping) check_goal(spec.early_stopping->goal, metrics);
  for (const ExporterSpec& exporter : spec.exporters) {
    if (exporter.when == ExporterSpec::When::best) check_goal(exporter.goal, metrics);
    require_exportable(model, exporter.format);
  }
  for (const EvalSet& set : spec.sets) check_eval_set(model, set);
}

void check_vocabularies(const Job& job, const Model& model, const TrainingData& data) {
  if (!job.features) return;
  const Encoder& encoder = data.dataset().encoder();
  std::vector<const Feature*> unmatched;
  for (std::size_t i = 0; i < job.features->size(); ++i) {
    if (!(*job.features)[i].values.empty()) unmatched.push_back(&model.encoding.features.at(i));
  }
  if (unmatched.empty()) return;
  data.dataset().each_part([&](const Examples& part) {
    std::erase_if(unmatched, [&](const Feature* feature) {
      const Tally::OfColumn& column = part.tally.columns[encoder.column_of(*feature)];
      return column.values > column.unseen;
    });
    return !unmatched.empty();
  });
  if (unmatched.empty()) return;
  const Feature& feature = *unmatched.front();
  throw InputError(
      "no value of the column {} in {} is in the vocabulary of `{}`, which starts with {}. List "
      "each value alone, as the data spells it",
      in_quotes(feature.columns.front()), data.dataset().name(), feature.name,
      in_quotes(feature.values.front()));
}

}  // namespace troupe
