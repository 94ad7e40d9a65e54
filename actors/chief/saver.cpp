#include "actors/chief/saver.hpp"

#include "actors/chief/standing.hpp"
#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"

namespace troupe {

void Saver::begin(Manifest manifest) {
  Workspace& workspace = chief_.host().workspace();
  stage_ = Stage::fixing;
  id_ = chief_.host().platform().random() | 1U;
  staging_ = workspace.checkpoints().staging_folder();
  manifest_ = std::move(manifest);
  states_.clear();
  shards_.clear();
  error_.clear();
  const Message request = chief_.make([&](wire::Message::Builder message) {
    auto save = message.initSave();
    save.setId(id_);
    save.setFolder(staging_.substr(workspace.job().model_dir.size() + 1));
  });
  for (const Address& ps : roster_.holders()) chief_.reply(ps, request);
}

void Saver::abandon() {
  if (stage_ != Stage::committing) stage_ = Stage::idle;
}

void Saver::receive(std::size_t ps, const Message& message) {
  const auto root = message.root();
  const std::size_t count = roster_.holders().size();
  if (root.isSaving()) {
    if (stage_ != Stage::fixing || root.getSaving().getId() != id_) return;
    states_[ps] = message;
    if (states_.size() == count) take_standing();
  } else if (root.getSaved().getId() == id_ &&
             (stage_ == Stage::fixing || stage_ == Stage::writing)) {
    shards_[ps] = {root.getSaved().getBytes(), root.getSaved().getChecksum()};
    if (error_.empty()) error_ = text_of(root.getSaved().getError());
  }
  if (stage_ != Stage::writing || shards_.size() < count) return;
  for (const auto& entry : shards_) manifest_.shards.push_back(entry.second);
  commit([staging = staging_, error = error_,
          keep = chief_.host().workspace().job().checkpoint.keep,
          &chief = chief_](const CheckpointStore& store, Manifest& manifest) {
    try {
      if (!error.empty()) throw Failure("{}", error);
      store.commit(staging, manifest);
    } catch (const Failure&) {
      store.sweep();  // A full disk needs the room back.
      throw;
    }
    try {
      store.prune(
          keep, manifest.validation ? std::optional(manifest.validation->best_step) : std::nullopt);
      store.sweep();
    } catch (const Failure& fault) {
      chief.log(fmt::format("an old checkpoint stays for now: {}", fault.what()));
    }
  });
}

void Saver::take_standing() {
  std::vector<wire::PsState::Reader> states;
  states.reserve(states_.size());
  for (const auto& entry : states_) states.push_back(entry.second.root().getSaving().getState());
  const auto standing =
      Standing::of(states, chief_.host().workspace().job().train.mode == Mode::sync);
  stage_ = Stage::writing;
  if (!standing || standing->has_partial_batches() || standing->step != manifest_.step) {
    error_ = "the ps are not all at that step";
    return;
  }
  for (const LaneState& lane : standing->lanes) manifest_.lanes.push_back(lane.position);
}

void Saver::amend(Manifest manifest) {
  manifest_ = std::move(manifest);
  commit([&chief = chief_](const CheckpointStore& store, Manifest& ending) {
    try {
      const Checkpoint checkpoint(chief.host().workspace().files(), store.folder(ending.step));
      checkpoint.verify(true);
      Manifest amended = checkpoint.manifest();
      amended.ending = ending.ending;
      amended.job_fingerprint = ending.job_fingerprint;
      amended.training_settings = ending.training_settings;
      amended.validation = ending.validation;
      amended.result_step = ending.result_step;
      store.amend(ending = std::move(amended));
    } catch (const CorruptCheckpoint&) {
      store.set_aside_from(ending.step, chief.logger());
      throw;
    }
  });
}

void Saver::commit(std::function<void(const CheckpointStore&, Manifest&)> work) {
  stage_ = Stage::committing;
  const auto manifest = std::make_shared<Manifest>(std::move(manifest_));
  chief_.offload([manifest, change = std::move(work),
                  &store = chief_.host().workspace().checkpoints()] { change(store, *manifest); },
                 [this, manifest](const std::exception_ptr& error) {
                   stage_ = Stage::idle;
                   done_(*manifest, error ? reason_of(error) : "");
                 });
}

}  // namespace troupe
