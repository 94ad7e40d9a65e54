#include "actors/chief/recovery.hpp"

#include "actors/runtime/host.hpp"
#include "model/graph/placement.hpp"

namespace troupe {
namespace {

/// A first start waits at most this long for workers, which may always join later.
constexpr double most_muster_seconds = 10;

}  // namespace

Recovery::Recovery(Actor& chief, Roster& roster, const Preparation& preparation, Done done)
    : chief_(chief),
      roster_(roster),
      preparation_(preparation),
      job_(preparation.model->job),
      sync_(job_.train.mode == Mode::sync),
      crew_size_(group_size(job_, chief.host().cluster().is_partial
                                      ? SIZE_MAX
                                      : chief.host().cluster().trainers().size())),
      done_(std::move(done)),
      generation_(chief.host().platform().random() >> 1U),
      muster_deadline_(chief.now() + from_seconds(std::min<double>(job_.train.task_timeout_secs,
                                                                   most_muster_seconds))) {}

void Recovery::begin(std::uint64_t step) {
  furthest_step_ = std::max(furthest_step_, step);
  stage_ = Stage::gathering;
  ++generation_;
}

std::vector<Address> Recovery::awaited() const {
  if (stage_ == Stage::gathering) return roster_.absent(Part::ps_agent);
  if (stage_ != Stage::mustering) return {};
  auto agents = roster_.absent(Part::worker_agent);
  std::ranges::copy(roster_.absent(Part::custom_agent), std::back_inserter(agents));
  return agents;
}

void Recovery::advance(bool may_read) {
  if (stage_ == Stage::gathering && awaited().empty()) fence();
  if (stage_ == Stage::choosing && may_read) read_origin();
  if (stage_ != Stage::mustering) return;
  const bool all_here = awaited().empty() && !chief_.host().cluster().is_partial;
  if (all_here || !origin_.checkpoint.empty() || chief_.now() >= muster_deadline_) load();
}

void Recovery::fence() {
  stage_ = Stage::fencing;
  states_.clear();
  const Message fence =
      chief_.make([&](wire::Message::Builder message) { message.setFence(generation_); });
  for (const Address& ps : roster_.holders()) chief_.reply(ps, fence);
}

std::vector<wire::PsState::Reader> Recovery::states() const {
  std::vector<wire::PsState::Reader> readers;
  readers.reserve(states_.size());
  for (const auto& entry : states_) readers.push_back(entry.second.root().getPsState());
  return readers;
}

void Recovery::receive(std::size_t ps, const Message& state) {
  if ((stage_ != Stage::fencing && stage_ != Stage::loading) ||
      state.root().getPsState().getGeneration() != generation_)
    return;
  states_[ps] = state;
  if (states_.size() == roster_.holders().size()) take_states();
}

void Recovery::take_states() {
  const auto standing = Standing::of(states(), sync_);
  if (standing && standing->lineage == lineage_ && !must_reload_) return finish(*standing);
  for (const auto state : states()) {
    if (state.getCorruption().size() > 0) corrupt_[origin_.step] = text_of(state.getCorruption());
  }
  furthest_step_ = std::max(furthest_step_, Standing::furthest_step(states(), sync_));
  stage_ = Stage::choosing;
}

void Recovery::read_origin() {
  stage_ = Stage::reading;
  const auto found = std::make_shared<Origin>();
  chief_.offload(
      [this, found, corrupt = corrupt_] {
        *found = Origin::find(chief_.host().workspace(), corrupt, chief_.logger());
      },
      [this, found, generation = generation_](const std::exception_ptr& error) {
        if (generation != generation_) return;
        if (error) std::rethrow_exception(error);
        origin_ = *found;
        is_new_ = true;
        const auto standing = Standing::of(states(), sync_);
        if (lineage_ == 0 && standing && standing->step >= origin_.step &&
            !has_lost_a_score(*standing)) {
          chief_.log(
              fmt::format("took over the running ps at step {}; nothing is lost", standing->step));
          return finish(*standing);
        }
        stage_ = Stage::mustering;
        advance(true);
      });
}

/// Whether the ps are past a step that was scored on held-out rows, and whose checkpoint is gone.
/// That may have had the best weights, so only training it again gives the same result.
bool Recovery::has_lost_a_score(const Standing& standing) const {
  if (!preparation_.keeps_best_weights) return false;
  const std::uint64_t epoch = preparation_.steps_per_epoch(sync_ ? standing.lanes.size() : 1);
  Validation scored = origin_.validation;
  while (scored.next_step(epoch) <= origin_.step) scored.judged_step = scored.next_step(epoch);
  return standing.step > scored.next_step(epoch);
}

void Recovery::load() {
  if (furthest_step_ > origin_.step) {
    chief_.log(fmt::format("going back to {}; {} steps are redone",
                           origin_.checkpoint.empty()
                               ? "the start"
                               : fmt::format("the checkpoint of step {}", origin_.step),
                           furthest_step_ - origin_.step));
  } else if (!origin_.checkpoint.empty() && lineage_ == 0) {
    chief_.log(fmt::format("resuming from step {}", origin_.step));
  }
  const std::size_t trainers = std::max(chief_.host().cluster().trainers().size(),
                                        roster_.present(Part::worker_agent).size());
  const std::size_t crews = std::max<std::size_t>(trainers / crew_size_, 1);
  std::vector<Lane> lanes = origin_.lanes;
  if (lanes.empty())
    lanes = make_lanes(job_.train.replicas.value_or(crews), preparation_.is_resident);
  if (!sync_) split_lanes(lanes, crews);

  stage_ = Stage::loading;
  must_reload_ = false;
  furthest_step_ = 0;
  lineage_ = chief_.host().platform().random() | 1U;
  states_.clear();
  ++generation_;
  const auto& holders = roster_.holders();
  for (std::uint32_t ps = 0; ps < holders.size(); ++ps) {
    chief_.reply(holders[ps], chief_.make([&](wire::Message::Builder message) {
      auto setup = message.initSetup();
      setup.setGeneration(generation_);
      setup.setLineage(lineage_);
      setup.setRecipe(preparation_.recipe);
      setup.setCheckpoint(origin_.checkpoint);
      setup.setStep(origin_.step);
      setup.setPsIndex(ps);
      setup.setPsCount(static_cast<std::uint32_t>(holders.size()));
      auto list = setup.initLanes(static_cast<unsigned>(lanes.size()));
      for (unsigned i = 0; i < list.size(); ++i) to_wire(lanes[i], list[i]);
    }));
  }
}

void Recovery::finish(const Standing& standing) {
  stage_ = Stage::done;
  lineage_ = standing.lineage;
  states_.clear();
  // Only now that an older checkpoint has loaded is it safe to count out the newer ones.
  if (is_new_)
    chief_.host().workspace().checkpoints().set_aside_from(origin_.step + 1, chief_.logger());
  corrupt_.clear();
  done_(standing, std::exchange(is_new_, false));
}

}  // namespace troupe
