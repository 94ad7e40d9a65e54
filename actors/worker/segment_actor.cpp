#include "actors/worker/segment_actor.hpp"

#include <cmath>

#include "actors/ps/store.hpp"
#include "actors/runtime/host.hpp"
#include "kernels/cpu/short_rows.hpp"

namespace troupe {

using Out = wire::Message::Builder;

Message stalled_message(const Host& host, std::uint64_t generation, const Address& peer,
                        const Fault& fault) {
  MessageBuilder message(host.pool());
  auto stalled = message->initStalled();
  stalled.setGeneration(generation);
  stalled.setReason(host.cluster().locate(peer.task) + ": " + fault.reason);
  return message.finish();
}

SegmentActor::SegmentActor(Host& host, const TaskId& task, std::size_t index,
                           std::shared_ptr<const WorkerPlan> plan, std::vector<bool> direct,
                           MakeDevice make_device)
    : Actor(host, {task, segment_part(index)}),
      index_(index),
      plan_(std::move(plan)),
      model_(plan_->model),
      direct_(std::move(direct)),
      make_device_(std::move(make_device)) {}

void SegmentActor::receive(const Address& from, const Message& message) {
  const auto root = message.root();
  if (root.isAssign() && from.task == self().task) return assign(root.getAssign());
  if (!pipeline_) return;
  const auto is_current = [&](wire::Ticket::Reader ticket) {
    return ticket.getGeneration() == assignment_.generation;
  };
  if (root.isRun()) {
    if (is_current(root.getRun().getTicket())) begin(message);
  } else if (root.isFlow()) {
    if (!is_current(root.getFlow().getTicket())) return;
    pipeline_->accept(
        static_cast<std::size_t>(from.part) - static_cast<std::size_t>(Part::first_segment),
        message);
    compute();
  } else if (root.isRelease()) {
    if (stage_ == Stage::clipping && from_wire(root.getRelease().getTicket()) == ticket_)
      push(root.getRelease().getScale());
  } else {
    expect(root.isValues(), "a segment is sent something that is not for one");
    take_values(from, message);
  }
}

void SegmentActor::on_loss(const Address& peer, const Fault& fault) {
  if (pipeline_ && assignment_.involves(peer)) {
    send({self().task, Part::worker_agent},
         stalled_message(host(), assignment_.generation, peer, fault));
  }
}

void SegmentActor::assign(wire::Assign::Reader assign) {
  const std::size_t earlier_ps = assignment_.ps.size();
  assignment_ = Assignment::from(assign);
  stage_ = Stage::idle;
  has_values_ = false;
  if (pipeline_) pipeline_->abandon();
  const Segment& segment = plan_->placement.segments[index_];
  if (assignment_.group.empty() || assignment_.group.at(segment.member()) != self().task) {
    pipeline_.reset();
    return device_.reset();
  }
  if (pipeline_ && earlier_ps == assignment_.ps.size()) return;
  pipeline_.reset();
  device_ = make_device_();
  pipeline_ =
      std::make_unique<Pipeline>(model_, segment, direct_, *device_, host().platform(), pool());
  slices_ = slice_variables(model_, assignment_.ps.size());
  shares_.clear();
  for (std::uint32_t number = 0; number < slices_.size(); ++number) {
    if (std::ranges::binary_search(pipeline_->engine().variables(), slices_[number].variable)) {
      shares_[slices_[number].ps].slices.push_back(number);
    }
  }
}

void SegmentActor::begin(const Message& run) {
  const std::uint64_t count = run.root().getRun().getBatch().getCount();
  const bool sync = model_.job.train.mode == Mode::sync;
  stage_ = Stage::idle;
  pipeline_->begin(run);
  run_ = run;
  ticket_ = from_wire(run.root().getRun().getTicket());
  result_ = {};
  verdict_ = wire::Verdict::APPLIED;
  computing_ = {};
  held_seconds_ = 0;
  if (shares_.empty() || (has_values_ && (!sync || shares_.begin()->second.version == count))) {
    stage_ = Stage::computing;
    return compute();
  }
  stage_ = Stage::pulling;
  has_values_ = false;
  awaited_ = shares_.size();
  for (auto& [ps, share] : shares_) {
    share.awaited = true;
    send(assignment_.ps_address(ps), make([&, &slices = share.slices](Out message) {
           auto pull = message.initPull();
           to_wire(ticket_, pull.initTicket());
           pull.setCount(count);
           pull.setSlices(kj::arrayPtr(slices.data(), slices.size()));
         }));
  }
}

void SegmentActor::take_values(const Address& from, const Message& message) {
  const auto values = message.root().getValues();
  if (from_wire(values.getTicket()) != ticket_ ||
      stage_ != (values.getAnswersPush() ? Stage::pushing : Stage::pulling))
    return;
  const std::size_t ps = assignment_.ps_index(from);
  const auto share = shares_.find(ps);
  expect(share != shares_.end() && share->second.awaited, "values come that were not asked for");
  const wire::Verdict verdict = values.getVerdict();
  const bool has_none = verdict == wire::Verdict::EXHAUSTED || verdict == wire::Verdict::BEHIND;
  unsigned next = 0;
  for (const std::uint32_t number : has_none ? std::span<std::uint32_t>() : share->second.slices) {
    const Slice& slice = slices_[number];
    if (values.getAnswersPush() && model_.variables[slice.variable].frozen) continue;
    expect(next < values.getSlices().size() && values.getSlices()[next].getId() == number,
           "a slice is missing");
    pipeline_->engine().set_values(
        slice.variable, slice.first,
        floats_of(message, values.getSlices()[next++], slice.count, pool()));
  }
  share->second.version = values.getVersion();
  share->second.awaited = false;
  held_seconds_ = std::max(held_seconds_, values.getHeldSeconds());
  if (verdict == wire::Verdict::BEHIND) behind_version_ = values.getVersion();
  if (verdict != wire::Verdict::APPLIED && verdict_ != wire::Verdict::BEHIND) verdict_ = verdict;
  if (--awaited_ > 0) return;

  has_values_ = verdict_ == wire::Verdict::APPLIED || verdict_ == wire::Verdict::STALE;
  if (stage_ == Stage::pushing || !has_values_) return report_done();
  stage_ = Stage::computing;
  compute();
}

void SegmentActor::compute() {
  while (stage_ == Stage::computing && pipeline_->can_advance()) {
    const TimePoint began = now();
    pipeline_->advance([this](std::size_t other, bool backward, Message flow) {
      const Address to{assignment_.group.at(plan_->placement.segments[other].member()),
                       segment_part(other)};
      backward ? reply(to, std::move(flow)) : send(to, std::move(flow));
    });
    computing_ += now() - began;
    // A gradient that has arrived meanwhile goes before the next forward pass.
    if (pipeline_->is_split() && pipeline_->can_advance()) return soon([this] { compute(); });
  }
  if (stage_ == Stage::computing && pipeline_->is_complete()) finish_computing();
}

Buffer SegmentActor::gradient_of(const Slice& slice) const {
  if (result_.gradients.empty() || model_.variables[slice.variable].frozen) return {};
  return result_.gradients.float_slice(
      pipeline_->engine().gradient_offset(slice.variable) + slice.first, slice.count);
}

double SegmentActor::squared_norm() const {
  // By whole variables, so that the rounding does not depend on the number of ps.
  double sum = 0;
  for (const std::size_t v : pipeline_->engine().variables()) {
    const Variable& variable = model_.variables[v];
    if (variable.role != Variable::Role::statistic)
      sum += sum_of_squares(gradient_of({v, 0, variable.size(), 0}).as<float>());
  }
  return sum;
}

void SegmentActor::finish_computing() {
  const TimePoint began = now();
  result_ = pipeline_->finish();
  computing_ += now() - began;
  const auto batch = run_.root().getRun().getBatch();
  if (!std::isfinite(result_.loss.value_or(0))) {
    stage_ = Stage::idle;
    const std::uint64_t version =
        shares_.empty() ? batch.getCount() : shares_.begin()->second.version;
    throw Failure(
        "the loss is not finite at step {}, and no checkpoint holds it. Lower the learning rate, "
        "set `train.clip_norm`, or scale the inputs",
        assignment_.base_step + version + 1);
  }
  const bool clips = model_.job.train.clip_norm && batch.getRows() > 0;
  if (clips || !result_.source_gradients.empty()) {
    MessageBuilder message(pool());
    auto computed = message->initComputed();
    to_wire(ticket_, computed.initTicket());
    auto list =
        computed.initSourceGradients(static_cast<unsigned>(result_.source_gradients.size()));
    for (unsigned i = 0; i < list.size(); ++i)
      to_wire(message, result_.source_gradients[i].first, result_.source_gradients[i].second,
              list[i]);
    if (clips) computed.setSquaredNorm(squared_norm());
    result_.source_gradients.clear();
    reply(assignment_.leader(), message.finish());
  }
  stage_ = Stage::clipping;
  if (!clips) push(1);
}

void SegmentActor::push(float scale) {
  const auto batch = run_.root().getRun().getBatch();
  const bool wants_values = batch.getWantsValues() && !shares_.empty();
  if (wants_values) {
    pipeline_->engine().release_values();
    has_values_ = false;
  }
  stage_ = Stage::pushing;
  awaited_ = shares_.size();
  for (auto& [ps, share] : shares_) {
    share.awaited = true;
    MessageBuilder message(pool());
    auto push = message->initPush();
    to_wire(ticket_, push.initTicket());
    push.setBatch(batch);
    push.setBasedOn(share.version);
    push.setScale(scale);
    auto list = push.initSlices(static_cast<unsigned>(share.slices.size()));
    for (unsigned i = 0; i < list.size(); ++i) {
      const Slice& slice = slices_[share.slices[i]];
      if (travels_as_bf16(model_, slice.variable)) {
        to_wire_bf16(message, share.slices[i], gradient_of(slice), pool(), list[i]);
      } else {
        to_wire(message, share.slices[i], gradient_of(slice), list[i]);
      }
    }
    send(assignment_.ps_address(ps), message.finish());
  }
  result_.gradients = {};
  if (!wants_values) report_done();
}

void SegmentActor::report_done() {
  stage_ = Stage::idle;
  run_ = {};
  reply(assignment_.leader(), make([&](Out message) {
          auto done = message.initDone();
          to_wire(ticket_, done.initTicket());
          done.setVerdict(verdict_);
          if (!shares_.empty())
            done.setVersion(verdict_ == wire::Verdict::BEHIND ? behind_version_
                                                              : shares_.begin()->second.version);
          done.setLoss(result_.loss.value_or(0));
          done.setComputeSeconds(static_cast<float>(to_seconds(computing_)));
          done.setHeldSeconds(held_seconds_);
          if (!result_.summaries.empty()) done.setSummaries(data_of(result_.summaries));
        }));
}

}  // namespace troupe
