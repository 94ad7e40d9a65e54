#include "actors/chief/chief.hpp"

#include "actors/evaluator.hpp"
#include "actors/runtime/host.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Out = wire::Message::Builder;

constexpr Duration tick_period = 100ms;
constexpr std::uint64_t ticks_per_write = 10;
/// A predecessor that was killed may take a moment to let go of the lock.
constexpr Duration lock_patience = 2s;
constexpr Duration goodbye_patience = 1500ms;
constexpr std::size_t most_probes = 8;
constexpr int terminated = 128 + 15;

}  // namespace

Chief::Chief(Host& host)
    : Actor(host, {host.cluster().chief(), Part::chief}),
      job_(host.workspace().job()),
      evaluator_{self().task, Part::evaluator},
      roster_(host.cluster(), host.options().extensions.custom_tasks(host.cluster())),
      journal_(*this, roster_),
      audience_(*this, roster_, [this](const std::string& reason) {
        if (stage_ == Stage::training) training_->stop(reason);
      }) {}

void Chief::start() {
  stage_began_ = now();
  for (const auto& [agent, member] : roster_.members())
    host().introduce(agent.task, member.address);
  tick();
}

void Chief::tick() {
  if (stage_ == Stage::gone) return;
  after(tick_period, [this] { tick(); });
  const Duration timeout = from_seconds(job_.train.task_timeout_secs);
  for (const auto& [agent, member] : roster_.members()) {
    if (!member.present || now() - member.last_heard <= timeout) continue;
    disconnect(agent);
    lose(agent, fmt::format("no answer for {:.1f} s", to_seconds(timeout)));
  }
  if (stage_ == Stage::locking) try_lock();
  if (stage_ == Stage::training) training_->tick();
  if (stage_ == Stage::training) watch_the_wait();
  go_if_done();
  if (lock_ && stage_ < Stage::leaving)
    ++ticks_ % ticks_per_write == 1 ? journal_.write() : journal_.publish();
}

void Chief::try_lock() {
  Workspace& workspace = host().workspace();
  lock_ = workspace.files().try_lock(job_.model_dir + "/chief.lock", Files::Sharing::exclusive);
  if (!lock_ && now() - stage_began_ < lock_patience) return;
  const auto earlier = JobStatus::read(workspace.files(), job_.model_dir);
  if (!lock_) {
    const std::string where = earlier && !earlier->chief_address.empty()
                                  ? ", whose chief is at " + earlier->chief_address
                                  : "";
    throw InputError(
        "{} is in use by another job{}; stop that one, or give this one its own --model-dir",
        job_.model_dir, where);
  }
  if (earlier && earlier->job == job_.fingerprint && earlier->state != "finished")
    journal_.status().step = earlier->step;
  if (!host().holds_all_tasks()) {
    workspace.share_file_list(earlier && earlier->job == job_.fingerprint && !earlier->is_over());
  }
  stage_ = Stage::preparing;
  const auto made = std::make_shared<Preparation>();
  offload([&workspace, made, report = logger()] { *made = Preparation::make(workspace, report); },
          [this, made](const std::exception_ptr& error) {
            if (stage_ != Stage::preparing) return;
            if (error) std::rethrow_exception(error);
            preparation_ = std::move(*made);
            begin();
          });
}

void Chief::begin() {
  host().spawn(std::make_unique<Evaluator>(host(), self().task, preparation_.ended.has_value()),
               {"control"});
  if (preparation_.ended) {
    log(
        fmt::format("this job ended at step {}, on the same data and settings; to train on, raise "
                    "`train.epochs` or `train.max_steps`",
                    preparation_.ended->step));
    journal_.note_position(preparation_.ended->step, preparation_.ended->examples());
    return end(*preparation_.ended);
  }
  journal_.expect_examples(preparation_.total_examples);
  training_.emplace(*this, roster_, journal_, preparation_,
                    Training::Listener{[this] {
                                         has_trained_ = true;
                                         audience_.introduce_all(preparation_.recipe);
                                       },
                                       [this](std::uint64_t step, double loss) {
                                         audience_.tell_step(step, loss);
                                       },
                                       [this] { return Evaluator::pauses_training(host()); },
                                       [this](const Manifest& manifest) { on_saved(manifest); }});
  stage_ = Stage::training;
  training_->tick();
}

void Chief::watch_the_wait() {
  // Dialling those that are missing finds out why, which they cannot tell.
  const auto missing = training_->awaited();
  for (const Address& agent : std::span(missing).first(std::min(missing.size(), most_probes))) {
    if (agent.task != self().task && !host().holds_all_tasks() && ticks_ % 2 == 0)
      send({agent.task, Part::nobody}, make([](Out probe) { probe.initHeartbeat(); }));
  }
  waiting_for_ = training_->waiting_for();
  journal_.status().state = !waiting_for_.empty() ? "waiting"
                            : has_trained_        ? "training"
                                                  : "starting";
  journal_.status().reason = waiting_for_;
  if (waiting_.update(now(), waiting_for_)) log("waiting for " + waiting_for_);
  if (waiting_.waited(now()) >= host().options().startup_timeout)
    throw Failure("{}", gave_up_on(waiting_for_, host().options().startup_timeout));
}

void Chief::receive(const Address& from, const Message& message) {
  const auto root = message.root();
  if (stage_ == Stage::gone) return;
  if (from == evaluator_) return from_evaluator(root);
  if (root.isJoin()) return admit(from, root.getJoin());
  Member* member = roster_.find(from);
  if (root.isHeartbeat() &&
      (member == nullptr || member->session != root.getHeartbeat().getSession())) {
    return reply(from,
                 make([&](Out answer) { answer.setUnknown(root.getHeartbeat().getSession()); }));
  }
  if (member != nullptr) return from_member(from, *member, message);
  if (root.isGoodbye() && roster_.members().contains(from)) on_loss(from, {});
}

void Chief::admit(const Address& agent, wire::Join::Reader join) {
  const bool is_new = roster_.join(agent, join, now());
  if (has_ended_) return dismiss(agent, 0, "the job has ended, and its work is saved");
  const JobStatus& status = journal_.status();
  if (stage_ == Stage::leaving && (status.exit_code < 128 || host().is_local(agent))) {
    return dismiss(agent, status.exit_code, "the job failed: " + status.reason);
  }
  reply(agent, make([&](Out answer) { answer.setWelcome(join.getSession()); }));
  if (!is_new || stage_ != Stage::training) return;
  if (has_trained_) log(host().cluster().name(agent.task) + " has joined");
  if (has_trained_ && agent.part == Part::custom_agent)
    audience_.introduce_all(preparation_.recipe);
  training_->on_change(agent);
}

void Chief::from_member(const Address& agent, Member& member, const Message& message) {
  const auto root = message.root();
  member.last_heard = now();
  if (root.isHeartbeat()) {
    reply(agent, make([&](Out echo) { echo.initHeartbeat().setWaitingFor(waiting_for_); }));
  } else if (root.isFailed()) {
    const bool is_plain = host().holds_all_tasks() || agent.task == self().task;
    const int code = root.getFailed().getExitCode() == 2 ? 2 : 1;
    fail(code, (is_plain ? "" : host().cluster().name(agent.task) + ": ") +
                   text_of(root.getFailed().getReason()));
  } else if (root.isLeaving()) {
    let_go(agent);
  } else if (agent.part == Part::custom_agent) {
    audience_.receive(agent, message);
    go_if_done();
  } else if (stage_ == Stage::training) {
    training_->receive(agent, message);
  }
}

void Chief::on_loss(const Address& peer, const Fault& fault) {
  if (peer.part != Part::nobody) {
    if (roster_.find(peer) != nullptr) lose(peer, fault.reason);
    if (roster_.members().contains(peer)) roster_.members()[peer].owes_goodbye = false;
    return go_if_done();
  }
  for (auto& [agent, member] : roster_.members()) {
    if (agent.task == peer.task && !member.present) member.last_error = fault.reason;
  }
  if (fault.is_refusal && !has_trained_)
    throw InputError("cannot start with {}: {}", host().cluster().locate(peer.task), fault.reason);
}

void Chief::lose(const Address& agent, const std::string& reason) {
  Member& member = roster_.members()[agent];
  member.present = false;
  member.last_error = reason;
  if (stage_ != Stage::training) return;
  if (!member.dismissed)
    log(fmt::format("lost {}: {}", host().cluster().locate(agent.task), reason));
  training_->on_change(agent);
}

void Chief::dismiss(const Address& agent, int exit_code, const std::string& reason) {
  Member* member = roster_.find(agent);
  if (member == nullptr) return;
  member->dismissed = member->owes_goodbye = true;
  reply(agent, make([&](Out message) {
          auto ending = message.initDismiss();
          ending.setExitCode(static_cast<std::uint8_t>(exit_code));
          ending.setReason(reason);
        }));
  lose(agent, "it was told to stop");
}

void Chief::let_go(const Address& agent) {
  if (stage_ != Stage::training) return has_ended_ ? void() : dismiss(agent, terminated, "");
  const bool halts = agent.part == Part::ps_agent;
  if (halts) training_->hold();
  training_->save_now([this, agent, halts, session = roster_.find(agent)->session] {
    soon([=, this] {
      if (roster_.members()[agent].session == session && !has_ended_)
        dismiss(agent, terminated, "");
      if (halts) training_->release();
    });
  });
}

void Chief::on_interrupt(int exit_code) {
  if (stage_ != Stage::training) return leave(exit_code, "interrupted", "");
  training_->hold();
  training_->save_now([this, exit_code] {
    soon([=, this] {
      const auto steps = host().workspace().checkpoints().steps();
      if (stage_ < Stage::leaving && !steps.empty())
        log(fmt::format("interrupted; run it again to resume from step {}", steps.back()));
      leave(exit_code, "interrupted", "");
    });
  });
}

void Chief::log_ending(const Manifest& last) {
  std::uint64_t skipped = 0;
  for (const Lane& lane : last.lanes) skipped += lane.skipped_rows;
  const bool tells_skipped = skipped > 0 && !preparation_.is_resident;
  log(fmt::format("training ended at step {}: {}{}", last.step, last.ending,
                  tells_skipped ? fmt::format("; {} bad rows were skipped in all", skipped) : ""));
  if (last.result_step) {
    log(fmt::format("the model is that of step {}, which did best on the held-out rows",
                    *last.result_step));
  }
  for (const std::string& line : host().workspace().training_data().report()) log(line);
}

void Chief::on_saved(const Manifest& manifest) {
  if (stage_ != Stage::training) return;
  audience_.tell_checkpoint(manifest.step, host().workspace().checkpoints().folder(manifest.step));
  if (!manifest.ending.empty()) {
    log_ending(manifest);
    return end(manifest);
  }
  if (!Evaluator::pauses_training(host()) || std::exchange(is_evaluating_, true)) return;
  training_->hold();
  send(evaluator_, make([](Out message) { message.setEvaluateNow(false); }));
}

void Chief::end(const Manifest& last) {
  has_ended_ = true;
  stage_ = Stage::evaluating;
  waiting_for_.clear();
  journal_.status().state = "evaluating";
  journal_.status().reason = last.ending;
  // Custom actors may still want the variables. Otherwise the memory is better spent on evaluating.
  if (roster_.present(Part::custom_agent).empty()) {
    for (const auto& entry : roster_.members()) dismiss(entry.first, 0, "");
  }
  send(evaluator_, make([](Out message) { message.setEvaluateNow(true); }));
}

void Chief::from_evaluator(wire::Message::Reader message) {
  if (message.isFailed())
    return fail(message.getFailed().getExitCode(), text_of(message.getFailed().getReason()));
  if (message.isEvent())
    return audience_.tell(make([&](Out copy) { copy.setEvent(message.getEvent()); }));
  if (message.isStopJob())
    return stage_ == Stage::training ? training_->stop(text_of(message.getStopJob())) : void();
  if (std::exchange(is_evaluating_, false)) training_->release();
  if (!message.getEvaluated() || stage_ != Stage::evaluating) return;
  stage_ = Stage::settling;
  stage_began_ = now();
  audience_.ask_to_settle();
  go_if_done();
}

void Chief::fail(int exit_code, const std::string& reason) {
  if (stage_ >= Stage::leaving) return;
  log("error: " + reason);
  leave(exit_code, "failed", reason);
}

void Chief::leave(int exit_code, const std::string& state, const std::string& reason) {
  if (stage_ >= Stage::leaving) return;
  stage_ = Stage::leaving;
  stage_began_ = now();
  waiting_for_.clear();
  JobStatus& status = journal_.status();
  status.state = state;
  status.reason = reason;
  status.exit_code = exit_code;
  for (const auto& [agent, member] : roster_.members()) {
    // An interrupted chief goes alone: the others wait for its successor.
    if (exit_code < 128 || host().is_local(agent) || has_ended_) {
      dismiss(agent, has_ended_ ? 0 : exit_code,
              exit_code == 0 || has_ended_ ? ""
              : reason.empty()             ? ""
                                           : "the job failed: " + reason);
    }
  }
  go_if_done();
}

void Chief::go_if_done() {
  const Duration waited = now() - stage_began_;
  if (stage_ == Stage::settling &&
      (audience_.is_settled() || waited > from_seconds(job_.train.task_timeout_secs))) {
    return leave(0, "finished", journal_.status().reason);
  }
  if (stage_ != Stage::leaving) return;
  const int exit_code = journal_.status().exit_code;
  const auto is_awaited = [&](const auto& entry) {
    const auto& [agent, member] = entry;
    // Tasks that start beside a chief that fails at once should hear why.
    const bool may_come =
        !member.dismissed &&
        (host().is_local(agent) || (exit_code > 0 && exit_code < 128 && !has_trained_));
    return member.owes_goodbye || may_come;
  };
  if (waited < goodbye_patience && std::ranges::any_of(roster_.members(), is_awaited)) return;
  stage_ = Stage::gone;
  const auto go = [this, exit_code] { host().finish(exit_code); };
  lock_ ? journal_.write(go) : go();
}

}  // namespace troupe
