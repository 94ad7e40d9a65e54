#include "actors/chief/journal.hpp"

#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"
#include "schema/convert.hpp"

namespace troupe {
namespace {

/// Summaries wait in memory while the disk is slow, but only so many.
constexpr std::size_t most_waiting_events = 100'000;
/// Larger clusters get their totals alone into TensorBoard.
constexpr std::size_t most_charted_tasks = 64;

}  // namespace

Journal::Journal(Actor& chief, Roster& roster) : chief_(chief), roster_(roster) {
  const Job& job = chief.host().workspace().job();
  status_.run = chief.host().platform().random();
  status_.job = job.fingerprint;
  status_.chief_address = chief.host().options().address;
  status_.sync = job.train.mode == Mode::sync;
}

void Journal::add(std::uint64_t step, std::string summary) {
  if (events_.size() < most_waiting_events)
    events_.push_back({chief_.host().platform().unix_time(), step, std::move(summary)});
}

void Journal::restart(std::uint64_t step, std::uint64_t examples) {
  add(step + 1, "");
  status_.step = step;
  status_.examples = examples;
  rated_ = {chief_.now(), step, examples};
  if (!first_) first_ = rated_;
}

void Journal::note_position(std::uint64_t step, std::uint64_t examples) {
  const bool has_moved = step != status_.step;
  status_.step = step;
  status_.examples = examples;
  if (!first_ || !has_moved) return;
  status_.training_seconds = to_seconds(chief_.now() - first_->time);
  if (examples > first_->examples && status_.training_seconds > 0) {
    status_.examples_per_sec =
        static_cast<double>(examples - first_->examples) / status_.training_seconds;
  }
  // The first steps wait for the data to load, which is start-up and not training.
  if (std::exchange(is_warm_, true)) return;
  first_ = rated_ = {chief_.now(), step, examples};
  status_.first_step_time = chief_.host().platform().unix_time();
}

void Journal::note_progress(const TaskId& worker, wire::Progress::Reader progress) {
  for (const auto loss : progress.getLosses())
    add(loss.getStep(), summary::scalar("loss", loss.getValue()));
  if (progress.getSummaries().size() > 0)
    add(progress.getGlobalStep(), text_of(progress.getSummaries()));
  if (progress.getBatches() == 0) return;
  status_.loss = progress.getLastLoss();
  const auto [entry, is_first] = workers_.try_emplace(worker);
  if (is_first && progress.getOpenLanes() > 0) return;  // It holds the start-up.
  WorkerStatus& totals = entry->second;
  totals.batches += progress.getBatches();
  totals.input += progress.getInputSeconds();
  totals.compute += progress.getComputeSeconds();
  totals.on_ps += progress.getPsSeconds();
  totals.on_others += progress.getOthersSeconds();
}

void Journal::note_load(const TaskId& ps, wire::PsLoad::Reader load) {
  const auto pushes = static_cast<double>(std::max<std::uint64_t>(load.getPushes(), 1));
  // A ps counts from its own start, which may be before this chief's or after it.
  const double before = std::exchange(busy_reported_[ps], load.getBusySeconds());
  const double busy =
      ps_[ps].busy_seconds +
      (is_warm_ ? load.getBusySeconds() - (before <= load.getBusySeconds() ? before : 0) : 0);
  ps_[ps] = {"",
             true,
             busy,
             load.getBytesHeld(),
             load.getBytesMoved(),
             static_cast<double>(load.getStaleness()) / pushes};
}

void Journal::publish() {
  const Host& host = chief_.host();
  status_.unix_time = host.platform().unix_time();
  status_.workers.clear();
  status_.ps.clear();
  const auto list = [&](auto& rows, const auto& totals, const Address& agent, bool present) {
    auto& row = totals.contains(agent.task) ? rows.emplace_back(totals.at(agent.task))
                                            : rows.emplace_back();
    row.name = host.cluster().name(agent.task);
    row.present = present;
  };
  for (const auto& [agent, member] : roster_.members()) {
    if (agent.part == Part::worker_agent)
      list(status_.workers, workers_, agent, member.present || member.dismissed);
    if (agent.part == Part::ps_agent)
      list(status_.ps, ps_, agent, member.present || member.dismissed);
  }
  const auto share = [](std::uint64_t done, std::uint64_t all) {
    return all == 0 ? -1 : std::min(1.0, static_cast<double>(done) / static_cast<double>(all));
  };
  status_.progress =
      std::max(share(status_.step, host.workspace().job().train.max_steps.value_or(0)),
               share(status_.examples, total_examples_));
  if (status_.state == "finished") status_.progress = 1;
  if (host.options().on_status) host.options().on_status(status_);
}

void Journal::add_rates() {
  const std::uint64_t due =
      status_.state == "training" ? chief_.host().workspace().job().train.summary_steps : 1;
  const double seconds = to_seconds(chief_.now() - rated_.time);
  if (!first_ || status_.step < rated_.step + due || seconds <= 0) return;
  std::string values =
      summary::scalar("global_step/sec", static_cast<double>(status_.step - rated_.step) / seconds);
  const bool is_small = status_.workers.size() + status_.ps.size() <= most_charted_tasks;
  for (const Gauge& gauge : is_small ? status_.task_gauges() : std::vector<Gauge>()) {
    values += summary::scalar(gauge.name + "/" + gauge.task, gauge.value);
  }
  add(status_.step, std::move(values));
  rated_ = {chief_.now(), status_.step, status_.examples};
}

void Journal::write(std::function<void()> then) {
  if (then) then_ = std::move(then);
  if (std::exchange(writing_, true)) return;
  publish();
  add_rates();
  Workspace& workspace = chief_.host().workspace();
  chief_.offload(
      [&workspace, status = status_, events = std::exchange(events_, {}), writer = writer_] {
        // After a failed write, the next events go to a new file rather than behind a torn record.
        std::optional<EventWriter> open = std::exchange(*writer, std::nullopt);
        if (!open && !events.empty())
          open.emplace(workspace.files(), workspace.job().model_dir, status.unix_time);
        for (const Event& event : events) {
          event.summary.empty() ? open->restart(event.time, event.step)
                                : open->add(event.time, event.step, event.summary);
        }
        status.write(workspace.files(), workspace.job().model_dir);
        if (open) open->flush();
        *writer = std::move(open);
      },
      [this, due = std::exchange(then_, nullptr)](const std::exception_ptr& error) {
        writing_ = false;
        if (error && !std::exchange(has_complained_, true))
          chief_.log("summaries are being lost: " + reason_of(error));
        if (due) due();
        if (then_) write();
      });
}

}  // namespace troupe
