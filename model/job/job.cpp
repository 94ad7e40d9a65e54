#include "model/job/job.hpp"

#include <filesystem>
#include <set>

#include "model/error.hpp"
#include "model/input/vocabulary_file.hpp"
#include "model/job/parts.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

void read_train(Section& section, TrainSpec& train) {
  section.read("batch_size", train.batch_size, "Rows in one trainer's batch.", {1, 1 << 20});
  section.read("epochs", train.epochs,
               "Passes over the data. With no `max_steps` either: until held-out rows stop "
               "improving.",
               at_least(1));
  section.read("max_steps", train.max_steps, "The global step at which training ends.",
               at_least(1));
  section.choose("mode", train.mode, {"async", "sync"},
                 "Whether each batch is a step, or `replicas` batches make one.");
  const bool sync = train.mode == Mode::sync;
  section.read("replicas", train.replicas,
               "Batches in a sync step. Left out: the trainers at the first start.", {1, 65536});
  section.check(sync || !train.replicas, "replicas", "needs `mode: sync`");
  section.read("micro_batches", train.micro_batches,
               "Parts of a batch that flow through the segments one after another.", {1, 1024});
  section.read("max_staleness", train.max_staleness,
               "In async mode, a gradient that missed more updates than this is computed again.",
               at_least(0));
  section.check(!sync || !train.max_staleness, "max_staleness", "needs `mode: async`");
  section.read("clip_norm", train.clip_norm,
               "Scales a batch's gradients down to this norm, taken over all variables.",
               above_zero);
  section.choose("precision", train.precision, {"float32", "tf32", "bf16"},
                 "Of matrix products on a GPU.");
  section.read("bf16_on_wire", train.bf16_on_wire,
               "Halves the traffic for dense variables; the ps keep float32.");
  section.read("restart_input", train.restart_input,
               "Lets a checkpoint go on, from the first row, with other data or batching.");
  section.read("summary_steps", train.summary_steps, "Steps between points in TensorBoard.",
               at_least(1));
  section.read("task_timeout_secs", train.task_timeout_secs,
               "The silence after which a task is given up for dead.", {0.5, 86400});
}

void read_checkpoint(Section& section, CheckpointSpec& checkpoint) {
  section.read("every_steps", checkpoint.every_steps, "Saves at each multiple of this step.",
               at_least(1));
  section.read("every_secs", checkpoint.every_secs,
               "Saves this often. With no `every_steps` either: 60.", {0.001, 1e8});
  section.read("keep", checkpoint.keep, "How many to keep; 0 keeps all.", at_least(0));
}

void read_warm_start(Section& section, WarmStartSpec& warm) {
  section.check(section.read_path("from", warm.from,
                                  "A model_dir or checkpoint of Troupe or TensorFlow, or a "
                                  "safetensors file."),
                "from", "is missing. It names the checkpoint to start from");
  section.read("variables", warm.variables,
               "Patterns for the variables to load, matched at the start of a name as in Python. "
               "Left out: all.");
  section.read("names", warm.names, "From a variable's name here to its name in the source.");
  std::optional<bool> with_state;
  section.read(
      "optimizer_state", with_state,
      "Whether to load the optimizer's slots too, and the global step if a pattern matches "
      "`global_step`. Left out: only if `variables` is a list, as in Estimator.");
  warm.optimizer_state = with_state.value_or(section.holds("variables", Setting::Kind::list));
  section.sections("vocabularies", "Vocabularies that differ in the source.", [&](Section& item) {
    VocabularyRemap& remap = warm.vocabularies.emplace_back();
    item.require("feature", remap.feature, "A vocabulary feature, or the label for its classes.");
    std::string path;
    const bool listed = item.read("old_values", remap.old_values, "Its values in the source.");
    const bool filed = item.read_path("old_file", path, "The same, one on each line of a file.");
    item.check(listed != filed, "old_values", "or `old_file` is needed, and not both");
    if (filed) remap.old_values = read_vocabulary_file(path);
  });
}

/// Data and features are compared with a checkpoint in their own ways. The rest changes no weight.
bool affects_training(const std::string& path) {
  static const std::set<std::string> others{"model_dir",           "data.train",
                                            "data.eval",           "features",
                                            "model.devices",       "model.device_memory_mb",
                                            "model.placement",     "train.restart_input",
                                            "train.summary_steps", "train.task_timeout_secs",
                                            "checkpoint"};
  if (path.starts_with("evaluation.")) return path.starts_with("evaluation.early_stopping");
  return !others.contains(path) && !path.ends_with(".device") && !path.ends_with(".metrics");
}

void list_training_settings(const Setting& setting, const std::string& path,
                            std::map<std::string, std::string>& settings) {
  if (!affects_training(path)) return;
  if (setting.kind == Setting::Kind::scalar) settings[path] = setting.text;
  for (std::size_t i = 0; i < setting.items.size(); ++i) {
    const Setting& item = setting.items[i];
    const std::string name = setting.kind == Setting::Kind::list ? std::to_string(i) : item.key;
    list_training_settings(item, path.empty() ? name : fmt::format("{}.{}", path, name), settings);
  }
}

void read_root(Section& root, Job& job) {
  const Registry& registry = *job.registry;
  root.read_path("model_dir", job.model_dir,
                 "Where checkpoints and summaries go; all tasks must share it. Left out: "
                 "`runs/<job name>` in the current folder.");
  root.read("seed", job.seed, "Decides initial values, shuffling and dropout.");
  root.check(root.section("data", "The input.", [&](Section& data) { read_data(data, job); }),
             "data", "is missing. It needs `train` and `label`");
  std::vector<Feature> features;
  if (root.sections("features", "Left out: every other column, its type inferred.",
                    [&](Section& item) { read_features(item, features); })) {
    root.check(!features.empty(), "features", "is empty; leave it out to use every column");
    root.check(!job.data.train.arrays, "features", "is for files with columns, not for arrays");
    job.features = std::move(features);
  }
  root.check(root.section("model", "The network.", [&](Section& model) { read_model(model, job); }),
             "model", "is missing. Try `model: {hidden_units: [100, 50]}`");
  root.check(!job.features || job.data.exclude.empty(), "features",
             "and `data.exclude` exclude each other; leave the columns out of the list");
  read_optimizers(root, registry, job.optimizers);
  root.section("train", "How long and how to train.",
               [&](Section& section) { read_train(section, job.train); });
  root.section("checkpoint", "When to save.",
               [&](Section& section) { read_checkpoint(section, job.checkpoint); });
  root.section("evaluation", "When to evaluate, and what to do with the results.",
               [&](Section& section) { read_evaluation(section, job); });
  root.section("warm_start", "Where the variables start while model_dir has no checkpoint.",
               [&](Section& section) { read_warm_start(section, job.warm_start.emplace()); });
}

}  // namespace

void read_optimizers(Section& root, const Registry& registry, Optimizers& optimizers) {
  const auto read = [&](const char* key, std::optional<OptimizerSpec>& spec, const char* meaning) {
    root.section(key, meaning, [&](Section& section) { spec = read_optimizer(section, registry); });
  };
  read("optimizer", optimizers.layers,
       "Left out: Troupe's choice for each kind of variable, which a checkpoint keeps.");
  optimizers.embeddings = optimizers.layers;
  optimizers.wide = optimizers.layers;
  read("embedding_optimizer", optimizers.embeddings,
       "For embeddings, with the same keys. Left out: as `optimizer`.");
  read("wide_optimizer", optimizers.wide,
       "For the linear part, with the same keys. Left out: as `optimizer`.");
}

Job read_job(const Setting& settings, std::shared_ptr<const Registry> registry) {
  Job job;
  job.registry = std::move(registry);
  job.input_paths = Section::read_root(settings, [&](Section& root) { read_root(root, job); });
  std::erase(job.input_paths, job.model_dir);
  if (job.model_dir.empty()) {
    const std::string name =
        std::filesystem::path(settings.where.substr(0, settings.where.rfind(':'))).stem();
    job.model_dir = "runs/" + (name.empty() ? "job" : name);
  }
  while (job.model_dir.size() > 1 && job.model_dir.ends_with('/')) job.model_dir.pop_back();
  Setting portable = settings;
  portable.set("model_dir", Setting());
  job.fingerprint = fingerprint(portable.canonical());
  list_training_settings(settings, "", job.training_settings);
  return job;
}

KeyDescription describe_job(std::shared_ptr<const Registry> registry) {
  Job job;
  job.registry = std::move(registry);
  return Section::describe([&](Section& root) { read_root(root, job); });
}

}  // namespace troupe
