#include "actors/evaluator.hpp"

#include "actors/runtime/host.hpp"
#include "model/graph/devices.hpp"
#include "model/results/trained_model.hpp"
#include "schema/convert.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Out = wire::Message::Builder;

constexpr Duration poll_period = 200ms;
/// The chief writes its status each second.
constexpr Duration chief_silence = 5s;

std::string lock_path(const Job& job) { return job.model_dir + "/eval/evaluator.lock"; }

bool has_work(const EvaluationSpec& spec) { return !spec.sets.empty() || !spec.exporters.empty(); }

std::string describe(const std::string& set, const MetricValues& metrics) {
  std::string line = fmt::format("evaluation{} at step {}:", set.empty() ? "" : " on " + set,
                                 metrics.at("global_step"));
  for (const auto& [name, value] : metrics) {
    if (name != "global_step") line += fmt::format(" {} {},", name, metric_text(value));
  }
  line.pop_back();
  return line;
}

}  // namespace

Evaluator::Evaluator(Host& host, const TaskId& task, bool had_ended)
    : Actor(host, {task, Part::evaluator}),
      spec_(host.workspace().job().evaluation),
      had_ended_(had_ended) {}

bool Evaluator::pauses_training(const Host& host) {
  const EvaluationSpec& spec = host.workspace().job().evaluation;
  return spec.during_training && has_work(spec) && host.cluster().tasks(Role::evaluator).empty() &&
         !host.platform().skips_arithmetic();
}

void Evaluator::start() {
  started_ = now();
  Workspace& workspace = host().workspace();
  if (is_task()) watch_.emplace(workspace.files(), workspace.job().model_dir);
  if (!is_task() && (!has_work(spec_) || host().platform().skips_arithmetic())) return;
  poll();
}

void Evaluator::receive(const Address& from, const Message& message) {
  expect(from == Address{self().task, Part::chief} && message.root().isEvaluateNow(),
         "an evaluator is sent something that is not for one");
  if (!has_work(spec_) || host().platform().skips_arithmetic())
    return tell_chief(make([](Out answer) { answer.setEvaluated(true); }));
  request_ = message.root().getEvaluateNow();
  requested_at_ = now();
  look();
}

void Evaluator::poll() {
  if (is_done_) return;
  after(poll_period, [this] { poll(); });
  look();
}

void Evaluator::look() {
  if (is_done_ || std::exchange(is_busy_, true)) return;
  const auto view = std::make_shared<View>();
  offload(
      [this, view] {
        Workspace& workspace = host().workspace();
        if (is_task()) {
          watch_->poll();
          if (!lock_)
            lock_ =
                workspace.files().try_lock(lock_path(workspace.job()), Files::Sharing::exclusive);
          view->has_ended = workspace.has_ended();
        }
        view->is_taken =
            !lock_ && (is_task() || !workspace.files().try_lock(lock_path(workspace.job()),
                                                                Files::Sharing::shared));
        view->scorecard = Scorecard::read(workspace);
        if (const auto steps = workspace.checkpoints().steps(); !steps.empty())
          view->newest_step = steps.back();
      },
      [this, view, request = request_](const std::exception_ptr& error) {
        is_busy_ = false;
        if (error) std::rethrow_exception(error);
        // A view from before the request may lack the checkpoint that it is about.
        if (request != request_) return look();
        if (!is_done_) is_task() ? act_as_task(*view) : act_for_chief(*view);
      });
}

bool Evaluator::is_due(const View& view) const {
  const bool has_judged = view.scorecard.job != 0;
  if (!view.newest_step || view.is_taken || view.newest_step == tried_step_ ||
      (has_judged && view.newest_step == view.scorecard.step))
    return false;
  const double since_round = to_seconds(now() - last_round_.value_or(started_));
  if (to_seconds(now() - started_) < spec_.start_delay_secs ||
      (last_round_ && since_round < spec_.throttle_secs))
    return false;
  // The chief saves by the same period, and its checkpoints come a little early or late.
  constexpr double jitter = 0.9;
  return (!spec_.every_steps && !spec_.every_secs) ||
         (spec_.every_secs && since_round >= jitter * *spec_.every_secs) ||
         (spec_.every_steps &&
          *view.newest_step / *spec_.every_steps > view.scorecard.step / *spec_.every_steps);
}

void Evaluator::act_as_task(const View& view) {
  const Job& job = host().workspace().job();
  if (view.has_ended) {
    if (!has_work(spec_) || (view.scorecard.is_final && view.scorecard.step == view.newest_step))
      return finish(0);
    if (!view.is_taken) return evaluate(true);
  }
  const auto& status = watch_->status();
  if (watch_->has_failed()) return fail(status->exit_code, "the job failed: " + status->reason);
  const double time = status ? status->unix_time : 0;
  const bool is_alive = std::exchange(chief_time_, time).value_or(time) != time;
  if (is_alive && status && status->job != job.fingerprint) {
    throw InputError(
        "the chief of {} runs a different job file, or has other --set values; give all tasks the "
        "same",
        job.model_dir);
  }
  if (is_alive) last_heard_ = now();
  const bool is_silent = now() - std::max(started_, last_heard_) >
                         std::min(chief_silence, host().options().startup_timeout);
  const std::string what =
      is_silent ? fmt::format("a chief to write {}/status.json; all tasks must share that folder",
                              job.model_dir)
                : "";
  if (waiting_.update(now(), what)) log("waiting for " + what);
  if (is_silent && waiting_.waited(now()) >= host().options().startup_timeout)
    throw Failure("{}", gave_up_on(what, host().options().startup_timeout));
  if (!has_work(spec_) || !is_due(view)) return;
  tried_step_ = view.newest_step;  // If it is corrupt, an older one is judged in its place.
  evaluate(false);
}

void Evaluator::act_for_chief(const View& view) {
  if (!had_ended_) announce(view.scorecard);
  if (!request_) return;
  if (!*request_) {
    if (is_due(view)) return evaluate(false);
  } else if (had_ended_ || !view.scorecard.is_final || view.scorecard.step != view.newest_step) {
    const double waited = to_seconds(now() - requested_at_);
    const bool may_return = !host().cluster().tasks(Role::evaluator).empty() &&
                            waited < host().workspace().job().train.task_timeout_secs;
    const bool is_judged = view.scorecard.is_final && view.scorecard.step == view.newest_step;
    if (!is_judged && (view.is_taken || may_return) && waited < spec_.deadline_secs) return;
    if (!is_judged && (view.is_taken || waited > 1))
      log("the evaluator has not answered, so the chief evaluates");
    return evaluate(true);
  }
  tell_chief(make([&](Out answer) { answer.setEvaluated(*request_); }));
  request_.reset();
}

void Evaluator::evaluate(bool final) {
  is_busy_ = true;
  last_round_ = now();
  const auto scorecard = std::make_shared<Scorecard>();
  offload(
      [this, scorecard, final, time = host().platform().unix_time()] {
        Workspace& workspace = host().workspace();
        const HostOptions& options = host().options();
        const auto trained = TrainedModel::load(
            workspace, options.threads > 0 ? options.threads : available_cores(), logger());
        if (is_task()) trained->use_devices(options.devices);
        *scorecard = Scorecard::read(workspace);
        scorecard->judge(workspace, *trained, final, time, logger());
      },
      [this, scorecard, final](const std::exception_ptr& error) {
        is_busy_ = false;
        if (error) std::rethrow_exception(error);
        for (const auto& [set, metrics] : scorecard->sets) log(describe(set, metrics));
        if (is_task()) return final ? finish(0) : void();
        announce(*scorecard);
        if (request_ != final) return look();
        request_.reset();
        tell_chief(make([&](Out answer) { answer.setEvaluated(final); }));
      });
}

void Evaluator::announce(const Scorecard& scorecard) {
  if (scorecard.job == 0 || std::exchange(announced_step_, scorecard.step) == scorecard.step)
    return;
  for (const auto& entry : scorecard.sets) {
    tell_chief(make([&](Out message) {
      auto event = message.initEvent();
      event.setStep(scorecard.step);
      auto result = event.initEvaluation();
      result.setSet(entry.first);
      auto names = result.initNames(static_cast<unsigned>(entry.second.size()));
      auto numbers = result.initNumbers(names.size());
      for (unsigned i = 0; const auto& [name, value] : entry.second) {
        names.set(i, name);
        numbers.set(i++, value);
      }
    }));
  }
  if (!scorecard.stop_reason.empty())
    tell_chief(make([&](Out message) { message.setStopJob(scorecard.stop_reason); }));
}

void Evaluator::on_interrupt(int exit_code) {
  if (is_task()) finish(exit_code);
}

void Evaluator::fail(int exit_code, const std::string& reason) {
  if (is_done_) return;
  is_task() ? log("error: " + reason) : tell_chief(failed_message(exit_code, reason));
  finish(exit_code);
}

void Evaluator::finish(int exit_code) {
  if (!std::exchange(is_done_, true) && is_task()) host().finish(exit_code);
}

}  // namespace troupe
