#include "actors/chief/origin.hpp"

namespace troupe {
namespace {

std::string input_differences(const Job& job, Signature now, const Manifest& manifest) {
  Signature stored = manifest.batching_signature;
  if (job.train.replicas) {
    now["train.replicas"] = std::to_string(*job.train.replicas);
    stored["train.replicas"] = std::to_string(manifest.lanes.size());
  }
  return describe_differences(now, stored);
}

std::optional<Manifest> find_ending(Workspace& workspace) {
  if (!workspace.has_ended()) return std::nullopt;
  const CheckpointStore& store = workspace.checkpoints();
  const Checkpoint last(workspace.files(), store.folder(store.steps().back()));
  try {
    last.verify(true);
    return last.manifest();
  } catch (const CorruptCheckpoint&) {
    // The other tasks look at the manifest alone, and must learn that there is work to do again.
    Manifest reopened = last.manifest();
    reopened.ending.clear();
    store.amend(reopened);
    return std::nullopt;
  }
}

}  // namespace

Origin Origin::find(Workspace& workspace, const Signature& batching,
                    const std::map<std::uint64_t, std::string>& corrupt, const Log& log) {
  Origin origin;
  const Job& job = workspace.job();
  const bool resumes = workspace.checkpoints().use_newest(log, [&](const Checkpoint& newest) {
    const Manifest& manifest = newest.manifest();
    if (corrupt.contains(manifest.step)) throw CorruptCheckpoint("{}", corrupt.at(manifest.step));
    workspace.require_fit(newest);
    origin = {newest.folder().substr(job.model_dir.size() + 1), manifest.step, manifest.lanes,
              manifest.earlier_examples};
    const std::string differences = input_differences(job, batching, manifest);
    if (differences.empty()) return;
    if (!job.train.restart_input) {
      throw InputError(
          "the job no longer fits the input position in {}: {}. Undo the change, or set "
          "`train.restart_input: true` to go on from the first row",
          newest.folder(), differences);
    }
    origin.lanes.clear();
    origin.earlier_examples = manifest.examples();
  });
  if (!resumes && job.warm_start) origin.step = workspace.warm_start()->step();
  return origin;
}

Preparation Preparation::make(Workspace& workspace, const Log& log) {
  const Job& job = workspace.job();
  Preparation made{&workspace.model()};
  made.ended = find_ending(workspace);
  if (made.ended) return made;

  workspace.checkpoints().sweep();
  made.blank = Manifest::of(*made.model);
  made.blank.batching_signature = workspace.batching_signature();
  const Origin origin =
      Origin::find(workspace, made.blank.batching_signature, {}, [](std::string_view) {});
  if (job.warm_start && origin.checkpoint.empty()) {
    for (const auto& line : workspace.warm_start()->describe()) log(line);
  } else if (job.warm_start) {
    log("model_dir has a checkpoint, so `warm_start` is not used");
  }
  const Dataset& data = workspace.training_data();
  made.is_resident = data.is_resident();
  if (job.train.epochs || !job.train.max_steps) {
    const std::uint64_t rows = made.is_resident ? data.resident()->rows : made.model->encoding.rows;
    made.total_examples = rows * workspace.batching().epochs;
  }
  return made;
}

}  // namespace troupe
