#include "actors/ps/ps.hpp"

#include "actors/runtime/host.hpp"
#include "model/graph/memory_check.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using Out = wire::Message::Builder;

constexpr std::size_t most_ps = 65536;

}  // namespace

struct Ps::Saving {
  std::uint64_t id;
  std::string path;
  std::optional<ShardWriter> writer;
  std::optional<StoredShard> written;
};

void Ps::start() {
  if (dismissed_) return;
  if (store_) tell_chief(make([&](Out message) { describe(message.initLoad()); }));
  after(std::chrono::seconds(1), [this] { start(); });
}

void Ps::receive(const Address& from, const Message& message) {
  from == Address{self().task, Part::ps_agent} ? from_chief(message.root()) : serve(from, message);
}

void Ps::serve(const Address& from, const Message& message) {
  const auto root = message.root();
  expect(root.isPull() || root.isPush() || root.isStore(),
         "a ps is asked for something other than a pull or a push");
  const bool any_generation = root.isStore() || (root.isPull() && root.getPull().getLatest());
  if (!store_) return;
  if (!any_generation &&
      (root.isPull() ? root.getPull().getTicket() : root.getPush().getTicket()).getGeneration() !=
          generation_)
    return;
  const TimePoint began = now();
  bytes_moved_ += message.bytes();
  const auto answer = [this](const Address& to, Message values) {
    bytes_moved_ += values.bytes();
    reply(to, std::move(values));
  };
  if (root.isPull()) store_->pull(from, message, answer);
  if (root.isPush()) store_->push(from, message, answer);
  if (root.isStore()) store_->store(from, message, answer);
  busy_ += now() - began;
}

void Ps::from_chief(wire::Message::Reader message) {
  if (message.isSetup()) return set_up(message.getSetup());
  if (message.isSave()) return begin_saving(message.getSave());
  if (message.isDismiss()) {
    dismissed_ = true;
    return forget();
  }
  expect(message.isFence(), "the chief sends a ps something that is not for one");
  generation_ = message.getFence();
  if (store_) store_->fence();
  tell_chief(make([&](Out answer) { describe(answer.initPsState()); }));
}

void Ps::forget() {
  saving_id_ = 0;
  snapshot_.reset();
  store_.reset();
  lineage_ = 0;
}

void Ps::fail(int exit_code, const std::string& reason) {
  forget();  // Whatever it holds now must reach no checkpoint.
  Actor::fail(exit_code, reason);
}

void Ps::set_up(wire::Setup::Reader setup) {
  std::vector<Lane> lanes;
  for (const auto lane : setup.getLanes()) lanes.push_back(from_wire(lane));
  expect(!lanes.empty() && setup.getPsIndex() < setup.getPsCount() && setup.getPsCount() <= most_ps,
         "a setup has no lanes, or a wrong ps");
  forget();
  generation_ = setup.getGeneration();

  Workspace& workspace = host().workspace();
  const Model& model = workspace.adopt(text_of(setup.getRecipe()));
  const bool sync = model.job.train.mode == Mode::sync;
  require_memory(model, shard_memory_need(model, setup.getPsCount(), sync ? lanes.size() : 1));
  auto shard = std::make_unique<Shard>(model, setup.getPsIndex(), setup.getPsCount(),
                                       Upkeep{true, sync ? lanes.size() : 1, sync}, pool(), team_);
  std::string corruption;
  if (setup.getCheckpoint().size() > 0) {
    try {
      workspace.load(
          Checkpoint(workspace.files(), model.job.model_dir + "/" + text_of(setup.getCheckpoint())),
          *shard);
    } catch (const CorruptCheckpoint& fault) {
      corruption = fault.what();
    }
  } else if (const WarmStart* warm = workspace.warm_start()) {
    warm->load(*shard);
  }
  if (corruption.empty()) {
    store_ = std::make_unique<Store>(std::move(shard), lanes, setup.getStep(), host().platform(),
                                     pool());
    lineage_ = setup.getLineage();
  }
  tell_chief(make([&](Out answer) {
    auto state = answer.initPsState();
    describe(state);
    state.setCorruption(corruption);
  }));
}

void Ps::describe(wire::PsState::Builder state) const {
  state.setGeneration(generation_);
  if (!store_) return;
  state.setLineage(lineage_);
  state.setBaseStep(store_->base_step());
  state.setHoldsNothing(store_->holds_nothing());
  state.setPsIndex(static_cast<std::uint32_t>(store_->shard().ps()));
  state.setPsCount(static_cast<std::uint32_t>(store_->shard().ps_count()));
  const auto lanes = store_->lanes();
  to_wire(lanes, state.initLanes(static_cast<unsigned>(lanes.size())));
  describe(state.initLoad());
}

void Ps::describe(wire::PsLoad::Builder load) const {
  load.setBusySeconds(to_seconds(busy_));
  load.setBytesHeld(store_->shard().memory_bytes());
  load.setBytesMoved(bytes_moved_);
  load.setPushes(store_->pushes());
  load.setStaleness(store_->staleness());
}

void Ps::begin_saving(wire::Save::Reader save) {
  if (!store_) return;  // It has failed, or restarted; either way the chief will hear.
  snapshot_.reset();
  snapshot_ = std::make_unique<Snapshot>(store_->shard(), store_->table_step());
  saving_id_ = save.getId();
  tell_chief(make([&](Out answer) {
    auto saving = answer.initSaving();
    saving.setId(saving_id_);
    describe(saving.initState());
  }));
  const std::string folder = host().workspace().job().model_dir + "/" + text_of(save.getFolder());
  save_more(std::make_shared<Saving>(Saving{saving_id_, shard_path(folder, store_->shard().ps())}));
}

void Ps::save_more(const std::shared_ptr<Saving>& saving) {
  offload(
      [saving, records = snapshot_->next(), &files = host().workspace().files()] {
        if (!saving->writer) saving->writer.emplace(files, saving->path);
        for (const Record& record : records) saving->writer->append(record);
        if (records.empty()) saving->written = saving->writer->finish();
      },
      [this, saving](const std::exception_ptr& error) {
        if (saving->id != saving_id_) return;
        if (!error && !saving->written) return save_more(saving);
        snapshot_.reset();
        tell_chief(make([&](Out message) {
          auto saved = message.initSaved();
          const StoredShard written = saving->written.value_or(StoredShard());
          saved.setId(saving->id);
          saved.setBytes(written.bytes);
          saved.setChecksum(written.checksum);
          if (error) saved.setError(reason_of(error));
        }));
      });
}

}  // namespace troupe
