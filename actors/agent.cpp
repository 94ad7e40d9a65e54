#include "actors/agent.hpp"

#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"
#include "schema/convert.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Out = wire::Message::Builder;

/// Before a refused task exits, the chief gets the time to find it and be refused in turn.
constexpr Duration linger_time = 1s;

}  // namespace

bool WaitNotice::update(TimePoint now, const std::string& what) {
  if (what.empty()) {
    *this = {};
    return false;
  }
  if (!since_) due_ = *(since_ = now) + 500ms;
  if (now < due_) return false;
  due_ = now + 15s;
  return logged_ = true;
}

std::string gave_up_on(const std::string& what, Duration timeout) {
  return fmt::format(
      "gave up after {:.3g} s of waiting for {}. Start what is missing, or raise --startup-timeout",
      to_seconds(timeout), what);
}

Agent::Agent(Host& host, const Address& member)
    : Actor(host, {member.task, agent_of(member.part)}),
      member_(member),
      chief_{host.cluster().chief(), Part::chief},
      chief_address_(host.cluster().address(chief_.task)) {}

void Agent::start() {
  if (!host().is_local(chief_))
    watch_.emplace(host().workspace().files(), host().workspace().job().model_dir);
  last_heard_ = now();
  session_ = host().platform().random();
  host().introduce(chief_.task, chief_address_);
  tick();
}

void Agent::join() {
  if (joined_ || asked_ || finished_) return;
  asked_ = true;
  last_heard_ = now();
  send(chief_, make([&](Out message) {
         auto join = message.initJoin();
         join.setSession(session_);
         join.setAddress(host().options().address);
       }));
}

void Agent::tick() {
  if (finished_) return;
  after(heartbeat_period, [this] { tick(); });
  const Duration timeout = from_seconds(host().workspace().job().train.task_timeout_secs);
  if ((joined_ || asked_) && now() - last_heard_ > timeout) {
    disconnect(chief_);
    lose_contact(fmt::format("no answer for {:.1f} s", to_seconds(timeout)));
  }
  if (joined_)
    return send(chief_, make([&](Out message) { message.initHeartbeat().setSession(session_); }));
  join();
  wait_for(fmt::format("{}{}{}: {}", host().cluster().name(chief_.task),
                       chief_address_.empty() ? "" : " at ", chief_address_, last_error_));
}

void Agent::wait_for(const std::string& what) {
  if (waiting_.update(now(), what) && !host().is_local(chief_)) log("waiting for " + what);
  // A chief in the same process keeps the deadline for both.
  if (what.empty() || host().is_local(chief_) ||
      waiting_.waited(now()) < host().options().startup_timeout)
    return;
  finish(1, gave_up_on(what, host().options().startup_timeout));
}

void Agent::look_at_model_dir() {
  if (!watch_ || now() < next_look_) return;
  next_look_ = now() + heartbeat_period;
  if (host().workspace().has_ended()) return finish(0, "the job has ended, and its work is saved");
  const auto& status = watch_->poll();
  if (!status) return;
  if (watch_->has_failed()) return finish(status->exit_code, "the job failed: " + status->reason);
  if (host().cluster().address(chief_.task).empty())
    host().introduce(chief_.task, chief_address_ = status->chief_address);
}

void Agent::lose_contact(const std::string& reason) {
  if (joined_) retry_delay_ = {};
  joined_ = asked_ = false;
  session_ = host().platform().random();
  last_error_ = reason;
  if (failure_) return finish(failure_->first, failure_->second);
  look_at_model_dir();
  if (interruption_) return finish(*interruption_, "");
  retry_delay_ = std::clamp<Duration>(retry_delay_ * 5 / 4, 5ms, heartbeat_period);
  after(retry_delay_, [this] { join(); });
}

void Agent::on_loss(const Address& peer, const Fault& fault) {
  if (peer != chief_ || finished_) return;
  if (!fault.is_refusal) return lose_contact(fault.reason);
  log(fmt::format("error: cannot join {}: {}", host().cluster().locate(chief_.task), fault.reason));
  finished_ = true;
  after(linger_time, [this] { host().finish(2); });
}

void Agent::from_chief(const Message& message) {
  const auto root = message.root();
  last_heard_ = now();
  switch (root.which()) {
    case wire::Message::WELCOME:
      if (root.getWelcome() != session_) return;
      joined_ = true;
      if (waiting_.was_logged() && watch_) log("joined " + host().cluster().name(chief_.task));
      wait_for("");
      if (failure_) fail(failure_->first, failure_->second);
      if (interruption_) on_interrupt(*interruption_);
      return;
    case wire::Message::HEARTBEAT:
      return wait_for(text_of(root.getHeartbeat().getWaitingFor()));
    case wire::Message::UNKNOWN:
      if (root.getUnknown() == session_) lose_contact("it had given this task up");
      return;
    case wire::Message::DISMISS: {
      send(chief_, make([](Out goodbye) { goodbye.setGoodbye(); }));
      const int code = root.getDismiss().getExitCode();
      const std::string reason = text_of(root.getDismiss().getReason());
      return finish(code >= 128 ? interruption_.value_or(code) : code,
                    host().is_local(chief_) ? "" : reason);
    }
    default:
      if (joined_) send(member_, message);
  }
}

void Agent::receive(const Address& from, const Message& message) {
  if (finished_) return;
  if (from == chief_) return from_chief(message);
  expect(from.task == self().task, "a task other than the chief speaks to an agent");
  if (message.root().isFailed()) {
    return fail(message.root().getFailed().getExitCode(),
                text_of(message.root().getFailed().getReason()));
  }
  if (joined_) send(chief_, message);
}

void Agent::fail(int exit_code, const std::string& reason) {
  if (finished_) return;
  if (!failure_) failure_ = {exit_code, reason};
  // The chief ends the job for all. Without one, this task can only end itself.
  if (!joined_) return asked_ ? void() : finish(exit_code, reason);
  send(chief_, failed_message(exit_code, reason));
}

void Agent::on_interrupt(int exit_code) {
  if (finished_) return;
  interruption_ = exit_code;
  if (joined_) return send(chief_, make([](Out message) { message.setLeaving(); }));
  if (!host().is_local(chief_)) finish(exit_code, "");
}

void Agent::finish(int exit_code, const std::string& reason) {
  if (std::exchange(finished_, true)) return;
  if (!reason.empty()) log((exit_code == 0 || exit_code >= 128 ? "" : "error: ") + reason);
  send(member_, make([&](Out message) {
         message.initDismiss().setExitCode(static_cast<std::uint8_t>(exit_code));
       }));
  host().finish(exit_code);
}

}  // namespace troupe
