#include "actors/worker/leader.hpp"

#include <cmath>

#include "actors/runtime/host.hpp"
#include "model/results/events.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Activity = Timesheet::Activity;

/// Credit for this long keeps the chief off the steps' path, and a checkpoint's wait short.
constexpr double credit_seconds = 0.1;
constexpr Duration most_time_between_reports = 500ms;
constexpr Duration least_time_between_summaries = 2s;

std::vector<float*> pointers(const std::vector<Buffer>& buffers) {
  std::vector<float*> starts;
  starts.reserve(buffers.size());
  for (const Buffer& buffer : buffers) starts.push_back(buffer.floats());
  return starts;
}

void describe_rows(MessageBuilder& message, const RowRequest& request, BufferPool& pool,
                   wire::Rows::Builder rows) {
  rows.setCounts(kj::arrayPtr(request.counts.data(), request.counts.size()));
  const Buffer ids = pool.take(request.ids.size() * sizeof(std::uint64_t));
  std::ranges::copy(request.ids, ids.as<std::uint64_t>().begin());
  rows.adoptIds(message.data(ids));
}

}  // namespace

Leader::Leader(Host& host, const TaskId& task, const WorkerPlan& plan, ThreadTeam& team, Send send,
               Defer defer)
    : host_(host),
      platform_(host.platform()),
      agent_{task, Part::worker_agent},
      plan_(plan),
      model_(plan.model),
      sync_(model_.job.train.mode == Mode::sync),
      has_tables_(!model_.input.tables.empty()),
      send_(std::move(send)),
      defer_(std::move(defer)),
      feeder_(model_, host.workspace().training_data(), host.workspace().batching(), team) {}

void Leader::assign(const Assignment& assignment, wire::Assign::Reader assign) {
  const auto lanes = from_wire(assign.getLanes());
  expect(!lanes.empty(), "a group is given no lanes");
  assignment_ = assignment;
  overlap_ = assign.getOverlap();
  summarizes_ = assign.getSummarizes();
  feeder_.assign(lanes, assignment.ps.size());
  step_.reset();
  first_count_ = lanes.front().count;
  steps_ = granted_ = examples_ = reported_steps_ = 0;
  active_ = exhausted_ = has_asked_ = false;
}

void Leader::go() {
  if (std::exchange(active_, true)) return;
  reported_at_ = platform_.now();
  pump();
}

void Leader::receive(const Address& from, const Message& message) {
  const auto root = message.root();
  if (root.isGrant()) {
    if (root.getGrant().getGeneration() != assignment_.generation) return;
    granted_ = root.getGrant().getSteps();
    has_asked_ = false;
  } else if (!active_) {
    return;
  } else if (root.isComputed()) {
    take_computed(from, message);
  } else if (root.isDone()) {
    take_done(from, root.getDone());
  } else {
    expect(root.isValues(), "a worker is sent something that is not for one");
    take_rows(from, message);
  }
  pump();
}

template <class Action>
void Leader::as_input(Action action) {
  const Activity before = timesheet_.activity();
  timesheet_.switch_to(Activity::input, platform_.now());
  action();
  timesheet_.switch_to(before, platform_.now());
}

void Leader::pump() {
  if (!active_ || step_ || exhausted_) return;
  Work* work = feeder_.peek(0);
  if (work == nullptr) as_input([&] { work = feeder_.current(); });
  if (work == nullptr) {
    exhausted_ = true;
    return report();
  }
  pull_rows(*work);
  const bool has_credit = steps_ < granted_;
  const Activity waiting = has_credit ? Activity::step : Activity::others;
  if (timesheet_.activity() != waiting) timesheet_.switch_to(waiting, platform_.now());
  if (has_credit && work->rows_awaited == 0) dispatch(*work);
}

void Leader::pull_rows(Work& work) {
  if (!has_tables_ || work.pull_number != 0) return;
  work.pull_number = ++tickets_;
  work.rows_awaited = assignment_.ps.size();
  for (std::size_t ps = 0; ps < assignment_.ps.size(); ++ps) {
    work.based_on[ps] = UINT64_MAX;
    MessageBuilder message(host_.pool());
    auto pull = message->initPull();
    to_wire({assignment_.generation, work.pull_number}, pull.initTicket());
    pull.setCount(work.count);
    describe_rows(message, work.input.request(ps), host_.pool(), pull.initRows());
    send_(assignment_.ps_address(ps), message.finish());
  }
}

void Leader::take_rows(const Address& from, const Message& message) {
  const auto values = message.root().getValues();
  const Ticket ticket = from_wire(values.getTicket());
  if (ticket.generation != assignment_.generation) return;
  const std::size_t ps = assignment_.ps_index(from);
  if (values.getAnswersPush()) {
    if (!step_ || ticket != step_->ticket || !step_->ps_awaited[ps]) return;
    step_->ps_awaited[ps] = false;
    const bool counts = values.getVerdict() == wire::Verdict::BEHIND ||
                        (ps == 0 && model_.first_dense_variable == model_.variables.size());
    return take_answer(values.getVerdict(), counts ? values.getVersion() : 0,
                       values.getHeldSeconds());
  }
  for (Work* work : {feeder_.peek(0), feeder_.peek(1)}) {
    if (work == nullptr || work->pull_number != ticket.number || work->rows_awaited == 0 ||
        work->based_on[ps] != UINT64_MAX)
      continue;
    if (values.getVerdict() == wire::Verdict::BEHIND) return catch_up(values.getVersion());
    Buffer rows = message.hold(values.getRows());
    expect(rows.bytes() == work->input.request(ps).floats * sizeof(float) &&
               values.getVersion() != UINT64_MAX,
           "the rows have the wrong size");
    work->rows[ps] = std::move(rows);
    work->based_on[ps] = values.getVersion();
    // While a GPU computes, the next batch can be put together.
    if (--work->rows_awaited == 0 && step_ && work == feeder_.peek(1))
      as_input([&] { fill_sources(*work); });
  }
}

void Leader::fill_sources(Work& work) {
  const int rows = work.input.rows();
  if (!work.sources.empty() || rows == 0) return;
  const auto weights = has_tables_ ? pointers(work.rows) : std::vector<float*>();
  for (NodeId source = 0; source < model_.first_layer(); ++source) {
    const int width = model_.nodes[source].width();
    const Buffer& values =
        work.sources.emplace_back(host_.pool().take_floats(std::size_t{1} * rows * width));
    if (width > 0 && !platform_.skips_arithmetic())
      work.input.fill(source, weights, Matrix::packed(values.floats(), rows, width));
  }
  platform_.account(Effort::input_rows, rows);
}

void Leader::describe(const Work& work, wire::Batch::Builder batch) const {
  batch.setLane(work.lane);
  batch.setCount(work.count);
  batch.setRows(work.input.rows());
  batch.setWantsValues(work.ends_step);
  to_wire(work.after, batch.initAfter());
}

Address Leader::segment_address(std::size_t index) const {
  return {assignment_.group.at(plan_.placement.segments[index].member()), segment_part(index)};
}

std::size_t Leader::segment_index(const Address& from) const {
  const std::size_t index =
      static_cast<std::size_t>(from.part) - static_cast<std::size_t>(Part::first_segment);
  expect(index < plan_.placement.segments.size(),
         "a result comes from something other than a segment");
  return index;
}

void Leader::dispatch(Work& work) {
  if (work.sources.empty()) as_input([&] { fill_sources(work); });
  const auto& segments = plan_.placement.segments;
  const bool is_empty = work.input.rows() == 0;
  Step& step = step_.emplace(Step{{assignment_.generation, ++tickets_},
                                  std::vector(segments.size(), true),
                                  std::vector(assignment_.ps.size(), false),
                                  segments.size()});
  const bool summarize = summarizes_ && !is_empty && global_step_ >= next_summary_step_ &&
                         !platform_.skips_arithmetic() && platform_.now() >= next_summary_time_;
  if (summarize) {
    next_summary_time_ = platform_.now() + least_time_between_summaries;
    next_summary_step_ = global_step_ + model_.job.train.summary_steps;
    if (const auto bias = work.input.bias(pointers(work.rows)))
      timesheet_.add_summaries(summary::scalar("bias", *bias));
  }
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const auto& sources = segments[index].sources;
    MessageBuilder message(host_.pool());
    auto run = message->initRun();
    to_wire(step.ticket, run.initTicket());
    describe(work, run.initBatch());
    run.setKey(work.key);
    run.setSummarize(summarize);
    auto list = run.initSources(is_empty ? 0 : static_cast<unsigned>(sources.size()));
    for (unsigned i = 0; i < list.size(); ++i)
      to_wire(message, sources[i], work.sources[sources[i]], list[i]);
    const bool returns_gradients =
        std::ranges::any_of(sources, [&](NodeId id) { return model_.nodes[id].needs_gradient; });
    if (!is_empty && (returns_gradients || model_.job.train.clip_norm)) ++step.computed_awaited;
    send_(segment_address(index), message.finish());
  }
  ++step.answers_awaited;  // The rows' own push, or the lack of one.
  if (step.computed_awaited == 0) push_gradients();
  // The ps read the next batch's rows while this one is computed.
  if (overlap_ && has_tables_) return look_ahead();
  // A segment on this thread goes first, so that this overlaps its wait for the ps.
  defer_([this, ticket = step.ticket] {
    if (active_ && step_ && step_->ticket == ticket) look_ahead();
  });
}

void Leader::look_ahead() {
  as_input([&] {
    Work* next = feeder_.next();
    if (next == nullptr) return;
    if (!has_tables_) fill_sources(*next);
    if (overlap_) pull_rows(*next);
  });
}

void Leader::take_computed(const Address& from, const Message& message) {
  const auto computed = message.root().getComputed();
  if (!step_ || from_wire(computed.getTicket()) != step_->ticket || step_->computed_awaited == 0)
    return;
  for (const auto tensor : computed.getSourceGradients()) {
    expect(tensor.getId() < Model::first_labels && model_.nodes[tensor.getId()].needs_gradient &&
               !tensor.getBf16() &&
               tensor.getData().size() == feeder_.peek(0)->sources[tensor.getId()].bytes(),
           "a source's gradient has the wrong size");
  }
  if (step_->computed.emplace(segment_index(from), message).second &&
      --step_->computed_awaited == 0)
    push_gradients();
}

void Leader::push_gradients() {
  Work& work = *feeder_.peek(0);
  std::vector<Buffer> gradients;
  double squared_norm = 0;
  const auto clip = work.input.rows() > 0 ? model_.job.train.clip_norm : std::nullopt;
  for (const auto& entry : step_->computed)
    squared_norm += entry.second.root().getComputed().getSquaredNorm();
  if (has_tables_) {
    as_input([&] {
      for (std::size_t ps = 0; ps < assignment_.ps.size(); ++ps)
        gradients.push_back(host_.pool().take_floats(work.input.request(ps).floats));
      if (platform_.skips_arithmetic()) return;
      for (const Buffer& memory : gradients) std::ranges::fill(memory.as<float>(), 0.0F);
      for (const auto& [segment, message] : step_->computed) {
        for (const auto tensor : message.root().getComputed().getSourceGradients()) {
          const Matrix gradient =
              Matrix::packed(message.hold(tensor.getData()).floats(), work.input.rows(),
                             model_.nodes[tensor.getId()].width());
          work.input.scatter(tensor.getId(), gradient, pointers(gradients));
        }
      }
      if (clip) squared_norm += work.input.squared_norm(pointers(gradients));
    });
  }
  step_->computed.clear();

  // A norm that is not finite clips nothing, so that the ps find the gradient and name it.
  const float scale = clip && std::isfinite(squared_norm)
                          ? static_cast<float>(std::min(1.0, *clip / std::sqrt(squared_norm)))
                          : 1.0F;
  for (std::size_t index = 0; clip && index < plan_.placement.segments.size(); ++index) {
    MessageBuilder message(host_.pool());
    auto release = message->initRelease();
    to_wire(step_->ticket, release.initTicket());
    release.setScale(scale);
    send_(segment_address(index), message.finish());
  }
  for (std::size_t ps = 0; ps < gradients.size(); ++ps) {
    MessageBuilder message(host_.pool());
    auto push = message->initPush();
    to_wire(step_->ticket, push.initTicket());
    describe(work, push.initBatch());
    push.setBasedOn(work.based_on[ps]);
    push.setScale(scale);
    auto rows = push.initRows();
    describe_rows(message, work.input.request(ps), host_.pool(), rows);
    rows.adoptGradients(message.data(gradients[ps]));
    send_(assignment_.ps_address(ps), message.finish());
    step_->ps_awaited[ps] = work.ends_step;
    step_->answers_awaited += work.ends_step ? 1 : 0;
  }
  // Following the push on its connection, the next pull sees it, and costs no round trip of its
  // own.
  if (has_tables_) {
    as_input([&] {
      if (Work* next = feeder_.next()) pull_rows(*next);
    });
  }
  take_answer(wire::Verdict::APPLIED, 0, 0);
}

void Leader::take_done(const Address& from, wire::Done::Reader done) {
  if (!step_ || from_wire(done.getTicket()) != step_->ticket ||
      !step_->segment_awaited[segment_index(from)])
    return;
  step_->segment_awaited[segment_index(from)] = false;
  step_->loss += done.getLoss();
  step_->computing += done.getComputeSeconds();
  if (done.hasSummaries()) timesheet_.add_summaries(text_of(done.getSummaries()));
  take_answer(done.getVerdict(), done.getVersion(), done.getHeldSeconds());
}

void Leader::take_answer(wire::Verdict verdict, std::uint64_t version, double held) {
  if (verdict == wire::Verdict::BEHIND) return catch_up(version);
  if (verdict != wire::Verdict::APPLIED) step_->verdict = verdict;
  step_->version = std::max(step_->version, version);
  step_->held = std::max(step_->held, held);
  if (--step_->answers_awaited == 0) finish_step();
}

void Leader::catch_up(std::uint64_t version) {
  // Some variable has had step `version` - 1, so all have had the steps before that one.
  expect(sync_ && version > feeder_.current()->count + 1 &&
             version <= first_count_ + granted_ + (1U << 20U),
         "a ps is impossibly far ahead");
  step_.reset();
  as_input([&] { feeder_.skip_to(version - 1); });
  for (Work* work : {feeder_.peek(0), feeder_.peek(1)}) {
    if (work != nullptr) work->pull_number = 0;
  }
  steps_ = version - 1 - first_count_;
}

void Leader::finish_step() {
  const Step step = std::move(*step_);
  step_.reset();
  Work& work = *feeder_.peek(0);
  if (step.verdict == wire::Verdict::STALE) {
    work.pull_number = 0;
    if (has_tables_) work.sources.clear();
    return;
  }
  exhausted_ = step.verdict == wire::Verdict::EXHAUSTED;
  const bool stepped = work.ends_step && !exhausted_;
  if (work.input.rows() > 0) {
    global_step_ = assignment_.base_step + (sync_ ? work.count + 1 : step.version);
    timesheet_.add_batch(step.computing, step.held, step.loss, global_step_);
    const bool is_logged = global_step_ % model_.job.train.summary_steps == 0 || global_step_ == 1;
    if (is_logged && (!sync_ || (summarizes_ && work.lane == 0))) timesheet_.keep_loss();
  }
  examples_ += work.input.rows();
  steps_ += stepped ? 1 : 0;
  feeder_.pop();
  const std::uint64_t left = granted_ - std::min(granted_, steps_);
  if (exhausted_ || (stepped && (left == 0 || (!has_asked_ && left <= wants_ / 2) ||
                                 platform_.now() - reported_at_ > most_time_between_reports))) {
    has_asked_ |= left <= wants_ / 2;
    report();
  }
}

void Leader::report() {
  const TimePoint now = platform_.now();
  timesheet_.switch_to(timesheet_.activity(), now);
  if (steps_ > reported_steps_ && timesheet_.working_seconds() > 0) {
    const double rate =
        static_cast<double>(steps_ - reported_steps_) / timesheet_.working_seconds();
    wants_ = static_cast<std::uint64_t>(std::clamp(rate * credit_seconds, 2.0, 1e6));
  }
  reported_at_ = now;
  reported_steps_ = steps_;
  MessageBuilder message(host_.pool());
  auto progress = message->initProgress();
  progress.setGeneration(assignment_.generation);
  progress.setSteps(steps_);
  progress.setExamples(examples_);
  progress.setWants(wants_);
  progress.setOpenLanes(
      exhausted_ ? 0 : static_cast<std::uint32_t>(std::max<std::size_t>(feeder_.open_lanes(), 1)));
  timesheet_.hand_in(progress);
  send_(agent_, message.finish());
}

}  // namespace troupe
