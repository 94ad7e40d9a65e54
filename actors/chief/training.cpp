#include "actors/chief/training.hpp"

#include "actors/runtime/host.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr double default_save_seconds = 60;
constexpr int most_failed_saves = 3;
constexpr Duration save_retry_delay = 1s;

void call_all(std::vector<std::function<void()>>& waiters) {
  for (const auto& then : std::exchange(waiters, {})) then();
}

}  // namespace

Training::Training(Actor& chief, Roster& roster, Journal& journal, const Preparation& preparation,
                   Listener listener)
    : chief_(chief),
      roster_(roster),
      journal_(journal),
      preparation_(preparation),
      job_(preparation.model->job),
      listener_(std::move(listener)),
      recovery_(chief, roster, preparation,
                [this](const Standing& standing, bool is_new) { on_recovered(standing, is_new); }),
      saver_(chief, roster, [this](const Manifest& manifest, const std::string& error) {
        on_saved(manifest, error);
      }) {
  if (preparation.keeps_best_weights) {
    validator_.emplace(chief, [this](bool was_corrupt) { on_scored(was_corrupt); });
  }
  recovery_.begin(journal.status().step);
}

void Training::regroup() {
  generation_.reset();
  standing_.reset();
  recovery_.begin(journal_.status().step);
}

void Training::on_change(const Address& agent) {
  if (agent.part == Part::ps_agent) {
    saver_.abandon();
    if (saver_.is_idle()) {
      pauses_for_save_ = false;
      std::ranges::move(std::exchange(await_this_save_, {}), std::back_inserter(await_next_save_));
    }
    // Those that stalled on this ps were not at fault.
    for (auto& entry : roster_.members()) {
      entry.second.stalls = 0;
      entry.second.benched_until = {};
    }
    regroup();
  } else if (generation_ && generation_->involves(agent)) {
    regroup();
  }
  advance();
}

void Training::receive(const Address& agent, const Message& message) {
  const auto root = message.root();
  if (root.isPsState()) {
    journal_.note_load(agent.task, root.getPsState().getLoad());
    recovery_.receive(roster_.holder_index(agent), message);
  } else if (root.isSaving() || root.isSaved()) {
    if (root.isSaving()) journal_.note_load(agent.task, root.getSaving().getState().getLoad());
    saver_.receive(roster_.holder_index(agent), message);
  } else if (root.isLoad()) {
    journal_.note_load(agent.task, root.getLoad());
  } else if (root.isProgress()) {
    if (generation_ && root.getProgress().getGeneration() == recovery_.generation())
      take_progress(agent, root.getProgress());
  } else {
    expect(root.isStalled(), "the chief is sent something that is not for it");
    if (generation_ && root.getStalled().getGeneration() == recovery_.generation())
      take_stall(agent, text_of(root.getStalled().getReason()));
  }
  advance();
}

void Training::take_progress(const Address& agent, wire::Progress::Reader progress) {
  generation_->note(agent, progress);
  if (progress.getBatches() > 0) stall_.clear();
  journal_.note_position(generation_->pacer().step(),
                         recovery_.origin().earlier_examples + generation_->examples());
  journal_.note_progress(agent.task, progress);
  for (const auto loss : progress.getLosses()) listener_.on_step(loss.getStep(), loss.getValue());
}

void Training::take_stall(const Address& agent, const std::string& reason) {
  // One that keeps losing its peers sits out for longer each time, so that the others get on.
  Member& member = roster_.members()[agent];
  if (++member.stalls > 1)
    member.benched_until = chief_.now() + 25ms * (1 << std::min(member.stalls, 10));
  stall_ = fmt::format("{} to reach {}", chief_.host().cluster().name(agent.task), reason);
  regroup();
}

void Training::tick() {
  if (generation_ && !has_ended_ && generation_->could_be_better()) regroup();
  advance();
}

void Training::advance() {
  if (has_ended_) return;
  if (!standing_) recovery_.advance(saver_.is_idle());
  if (standing_ && !generation_) deal();
  if (generation_) return pace();
  // A fence is over in a moment. In any other state there is nothing that could be saved.
  if (!recovery_.is_fencing() && saver_.is_idle()) call_all(await_next_save_);
}

std::vector<Address> Training::awaited() const {
  if (generation_ || has_ended_) return {};
  return standing_ ? roster_.absent(Part::worker_agent) : recovery_.awaited();
}

std::string Training::waiting_for() const {
  const auto missing = awaited();
  if (!missing.empty()) return roster_.describe(missing);
  if (has_ended_ || holds_ > 0) return "";
  return stall_.empty() && standing_ && !generation_
             ? fmt::format("{} workers, which one replica needs", recovery_.crew_size())
             : stall_;
}

void Training::on_recovered(const Standing& standing, bool is_new) {
  standing_ = standing;
  const Origin& origin = recovery_.origin();
  const std::uint64_t examples = origin.earlier_examples + standing.examples();
  const bool sync = job_.train.mode == Mode::sync;
  const std::size_t replicas = sync ? standing.lanes.size() : 1;
  if (is_new) {
    if (validator_) validator_->reset(origin.validation, preparation_.steps_per_epoch(replicas));
    dealer_.reopen_all();
    saved_step_ = origin.checkpoint.empty() ? std::nullopt : std::optional(origin.step);
    attempted_step_ = origin.step;
    next_save_ = chief_.now() + save_period();
    journal_.restart(standing.step, examples);
  }
  journal_.note_position(standing.step, examples);
  if (!std::exchange(has_begun_, true)) {
    journal_.status().replicas = replicas;
    chief_.log(fmt::format(
        "training in {} mode on {} trainer(s) and {} ps; the effective batch size is {}",
        sync ? "sync" : "async", roster_.present(Part::worker_agent).size(),
        roster_.holders().size(), replicas * job_.train.batch_size));
  }
  advance();
}

void Training::deal() {
  auto crews = Generation::form_crews(roster_, recovery_.crew_size(), chief_.now());
  if (crews.empty()) return;
  const bool lacks_lanes = job_.train.mode == Mode::async && crews.size() > standing_->lanes.size();
  generation_.emplace(chief_, roster_, dealer_, recovery_.generation(), *standing_,
                      std::move(crews), preparation_.recipe);
  listener_.on_generation();
  if (!lacks_lanes || std::exchange(is_widening_, true)) return;
  // Lanes are split only as the ps are set up, so the way there leads through a checkpoint.
  hold();
  await_next_save_.emplace_back([this] {
    is_widening_ = false;
    if (generation_) {
      recovery_.force_reload();
      regroup();
    }
    release();
  });
}

void Training::release() {
  --holds_;
  chief_.soon([this] { advance(); });
}

void Training::save_now(std::function<void()> then) {
  if (has_ended_) return then();
  await_next_save_.push_back(std::move(then));
  advance();
}

void Training::stop(const std::string& reason) {
  if (stop_reason_.empty()) stop_reason_ = reason.empty() ? "it was asked to stop" : reason;
  chief_.soon([this] { advance(); });
}

Duration Training::save_period() const {
  constexpr double never = 1e9;
  const CheckpointSpec& spec = job_.checkpoint;
  const double own = spec.every_secs.value_or(spec.every_steps ? never : default_save_seconds);
  return from_seconds(std::min<double>(own, job_.evaluation.every_secs.value_or(never)));
}

std::uint64_t Training::next_round_step(std::uint64_t from) const {
  std::uint64_t step = UINT64_MAX;
  for (const auto& every : {job_.checkpoint.every_steps, job_.evaluation.every_steps}) {
    if (every) step = std::min(step, round_up(std::max(from, attempted_step_ + 1), *every));
  }
  return step;
}

std::string Training::reason_to_end(const Pacer& pacer) const {
  if (job_.train.max_steps && std::cmp_greater_equal(pacer.step(), *job_.train.max_steps)) {
    return "it reached `train.max_steps`";
  }
  const bool stops_by_itself = validator_ && !job_.train.has_length();
  if (pacer.is_exhausted()) {
    return stops_by_itself ? "it reached the limit for a job with no length" : "the data ended";
  }
  if (stops_by_itself && validator_->has_stalled()) return "the held-out rows stopped improving";
  return stop_reason_;
}

bool Training::score_if_due(std::uint64_t step, bool is_ending) {
  if (!validator_ || step <= validator_->state().judged_step) return false;
  // A chief that takes over may find a checkpoint whose score was lost with its predecessor.
  const bool is_saved = saved_step_ == step || saved_step_ >= validator_->next_step();
  if (step < validator_->next_step() && !is_ending) return false;
  if (is_saved) {
    validator_->score(*saved_step_);
  } else {
    save(step, "");
  }
  return true;
}

void Training::on_scored(bool was_corrupt) {
  if (was_corrupt) {
    // Those may have been the best weights, and the ps may have moved on from them.
    saved_step_.reset();
    recovery_.force_reload();
    regroup();
  }
  advance();
}

/// A job that differs from the one that ended here must not pass that one's model off as its own.
void Training::require_new_work(std::uint64_t last_step) {
  const auto& earlier = preparation_.earlier_end;
  if (!earlier) return;
  if (last_step > earlier->step) {
    return chief_.log(
        fmt::format("it trained on from the job that ended at step {}, and differs from it: {}",
                    earlier->step, earlier->changes));
  }
  throw InputError(
      "{} holds a job that ended at step {}. This one differs ({}), and leaves nothing to train. "
      "Use a new --model-dir, or raise `train.epochs` or `train.max_steps`",
      job_.model_dir, earlier->step, earlier->changes);
}

void Training::pace() {
  if (saver_.holds_training()) return;
  Pacer& pacer = generation_->pacer();
  const std::uint64_t last_step = job_.train.max_steps.value_or(INT64_MAX);
  const std::uint64_t round_step = next_round_step(pacer.promised());
  const bool may_save = saver_.is_idle() && chief_.now() >= next_retry_;
  const bool wants_save = may_save && (chief_.now() >= next_save_ || !await_next_save_.empty());
  const std::uint64_t scored_step = validator_ ? validator_->next_step() : UINT64_MAX;
  const bool is_scoring = validator_ && validator_->is_busy();
  const std::string ending = reason_to_end(pacer);
  const bool halts = wants_save || holds_ > 0 || pauses_for_save_ || !ending.empty() || is_scoring;
  generation_->grant(halts ? pacer.promised() : std::min({last_step, round_step, scored_step}));
  if (!pacer.is_settled() || !may_save || is_scoring) return;
  if (score_if_due(pacer.step(), !ending.empty())) return;

  // An evaluation under way must not see the end overtake it.
  if (!ending.empty() && (holds_ == 0 || !await_next_save_.empty()))
    return save(pacer.step(), ending);
  if (ending.empty() && (wants_save || pacer.step() == round_step)) save(pacer.step(), "");
}

void Training::save(std::uint64_t step, const std::string& ending) {
  if (!ending.empty()) require_new_work(step);
  attempted_step_ = step;
  next_save_ = chief_.now() + save_period();
  if (ending.empty() && step == saved_step_.value_or(recovery_.origin().step)) {
    call_all(await_next_save_);
    return chief_.soon([this] { advance(); });
  }
  await_this_save_ = std::exchange(await_next_save_, {});
  pauses_for_save_ = listener_.pauses_to_save();
  Manifest manifest = preparation_.blank;
  manifest.step = step;
  manifest.ending = ending;
  manifest.earlier_examples = recovery_.origin().earlier_examples;
  if (validator_) manifest.validation = validator_->state();
  if (validator_ && !ending.empty() && validator_->state().best_loss) {
    manifest.result_step = validator_->state().best_step;
  }
  step == saved_step_ ? saver_.amend(std::move(manifest)) : saver_.begin(std::move(manifest));
}

void Training::on_saved(const Manifest& manifest, const std::string& error) {
  pauses_for_save_ = false;
  if (error.empty()) {
    failed_saves_ = 0;
    saved_step_ = manifest.step;
    has_ended_ = !manifest.ending.empty();
    if (has_ended_) journal_.note_position(manifest.step, manifest.examples());
    listener_.on_saved(manifest);
    call_all(await_this_save_);
    if (has_ended_) call_all(await_next_save_);
    return advance();
  }
  const auto steps = chief_.host().workspace().checkpoints().steps();
  saved_step_ = steps.empty() ? std::nullopt : std::optional(steps.back());
  const std::string problem = fmt::format(
      "the checkpoint of step {} was not saved: {}. {}", manifest.step, error,
      steps.empty() ? "There is none yet" : fmt::format("That of step {} stands", steps.back()));
  if (++failed_saves_ >= most_failed_saves)
    throw Failure("{}; mend the disk and start again", problem);
  chief_.log(problem + "; trying again");
  next_save_ = next_retry_ = chief_.now() + save_retry_delay;
  std::ranges::move(std::exchange(await_this_save_, {}), std::back_inserter(await_next_save_));
  advance();
}

}  // namespace troupe
