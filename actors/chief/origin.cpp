#include "actors/chief/origin.hpp"

#include "model/preflight.hpp"

namespace troupe {
namespace {

/// What keeps the job from going on at the checkpoint's position; empty if nothing does.
std::string input_differences(Workspace& workspace, const Manifest& manifest) {
  const Job& job = workspace.job();
  Signature now = workspace.batching_signature();
  Signature stored = manifest.batching_signature;
  if (now.at("data.train") != stored.at("data.train")) {
    return "the training data is not the same: " + workspace.data_change();
  }
  if (!manifest.input) now.erase("data.in_memory");  // Format 1 did not record it.
  if (job.train.replicas) {
    now["train.replicas"] = std::to_string(*job.train.replicas);
    stored["train.replicas"] = std::to_string(manifest.lanes.size());
  }
  return describe_differences(now, stored);
}

std::string setting_differences(const Job& job, const Manifest& manifest) {
  if (manifest.job_fingerprint == job.fingerprint) return "";
  if (!manifest.training_settings) return "the job file is not the same";
  return describe_differences(job.training_settings, *manifest.training_settings);
}

/// Compares the job with the one that ended in model_dir, if one did.
void look_for_ending(Workspace& workspace, Preparation& made) {
  const CheckpointStore& store = workspace.checkpoints();
  const auto steps = store.steps();
  std::optional<Manifest> last;
  try {
    if (steps.empty()) return;
    const Checkpoint newest(workspace.files(), store.folder(steps.back()));
    if (newest.manifest().ending.empty()) return;
    last = newest.manifest();
    std::string changes = input_differences(workspace, *last);
    if (changes.empty()) changes = setting_differences(workspace.job(), *last);
    if (!changes.empty()) {
      made.earlier_end = {last->step, std::move(changes)};
      return;
    }
    newest.verify(true);
  } catch (const CorruptCheckpoint&) {
    if (!last) return;
    // The other tasks look at the manifest alone, and must learn that there is work to do again.
    last->ending.clear();
    last->result_step.reset();
    return store.amend(*last);
  }
  // The same job may be written otherwise, or its data moved. The other tasks must know it again.
  const std::string stored = last->serialize();
  last->job_fingerprint = workspace.job().fingerprint;
  if (last->input) last->input = workspace.input();
  if (last->serialize() != stored) store.amend(*last);
  made.ended = std::move(last);
}

void log_start(Workspace& workspace, const Origin& origin, const Log& log) {
  const Job& job = workspace.job();
  if (job.warm_start && origin.checkpoint.empty()) {
    for (const auto& line : workspace.warm_start()->describe()) log(line);
  } else if (job.warm_start) {
    log("model_dir has a checkpoint, so `warm_start` is not used");
  }
  if (!origin.restart_reason.empty())
    log("going on from the first row, as " + origin.restart_reason);
  if (workspace.keeps_best_weights()) {
    log(fmt::format("holding out {:.3g}% of the rows, to find the best weights{}",
                    100 * workspace.input().validation_share,
                    job.train.has_length() ? "" : " and when to stop"));
  }
}

}  // namespace

Origin Origin::find(Workspace& workspace, const std::map<std::uint64_t, std::string>& corrupt,
                    const Log& log) {
  Origin origin;
  const Job& job = workspace.job();
  const CheckpointStore& store = workspace.checkpoints();
  const bool resumes = store.use_newest(log, [&](const Checkpoint& newest) {
    const Manifest& manifest = newest.manifest();
    if (corrupt.contains(manifest.step)) throw CorruptCheckpoint("{}", corrupt.at(manifest.step));
    workspace.model_of(newest);
    // After an end, training goes on from the weights that the job ended with.
    origin = {.checkpoint = store.result_folder(newest).substr(job.model_dir.size() + 1),
              .step = manifest.step,
              .lanes = manifest.lanes,
              .earlier_examples = manifest.earlier_examples,
              .validation = manifest.validation.value_or(Validation::from_step(manifest.step)),
              .restart_reason = input_differences(workspace, manifest)};
    if (origin.restart_reason.empty()) return;
    if (!job.train.restart_input) {
      throw InputError(
          "the job no longer fits the input position in {}: {}. Undo the change, use a new "
          "model_dir, or set `train.restart_input: true` to train on from the first row",
          newest.folder(), origin.restart_reason);
    }
    origin.lanes.clear();
    origin.earlier_examples = manifest.examples();
    origin.validation = Validation::from_step(manifest.step);
  });
  if (!resumes && job.warm_start) {
    origin.step = workspace.warm_start()->step();
    origin.validation = Validation::from_step(origin.step);
  }
  return origin;
}

Preparation Preparation::make(Workspace& workspace, const Log& log) {
  const Job& job = workspace.job();
  Preparation made{&workspace.model()};
  look_for_ending(workspace, made);
  if (made.ended) return made;

  workspace.checkpoints().sweep();
  const Origin origin = Origin::find(workspace, {}, [](std::string_view) {});
  check_ending(*made.model);
  const TrainingData& data = workspace.training_data();
  if (origin.lanes.empty()) check_vocabularies(job, *made.model, data);
  const Batching batching = workspace.batching();
  log_start(workspace, origin, log);

  made.recipe = workspace.recipe();
  made.blank = Manifest::of(*made.model);
  made.blank.batching_signature = workspace.batching_signature();
  made.blank.input = data.input();
  made.is_resident = data.is_resident();
  made.keeps_best_weights = workspace.keeps_best_weights();
  made.batches_per_epoch = (data.rows() + batching.batch_size - 1) / batching.batch_size;
  const bool ends_with_data =
      job.train.epochs || (!job.train.max_steps && !made.keeps_best_weights);
  if (ends_with_data) made.total_examples = data.rows() * batching.epochs;
  return made;
}

}  // namespace troupe
