#include "actors/ps/store.hpp"

#include <algorithm>
#include <cmath>

#include "model/error.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_row_floats = std::size_t{1} << 27U;

std::size_t count_units(Shard& shard) {
  return shard.dense().size() + (shard.tables().empty() ? 0 : 1);
}

}  // namespace

Store::Store(std::unique_ptr<Shard> shard, const std::vector<Lane>& lanes, std::uint64_t base_step,
             Platform& platform, BufferPool& pool)
    : shard_(std::move(shard)),
      model_(shard_->model()),
      sync_(model_.job.train.mode == Mode::sync),
      base_step_(base_step),
      platform_(platform),
      pool_(pool),
      ledger_(count_units(*shard_), lanes, sync_) {
  for (auto& [number, dense] : shard_->dense()) units_.push_back({number, &dense});
  if (!shard_->tables().empty()) units_.push_back({SIZE_MAX});
  fence();
}

void Store::fence() {
  held_.clear();
  for (Unit& unit : units_) {
    unit = {unit.slice, unit.dense, std::vector<Contribution>(sync_ ? ledger_.lane_count() : 0)};
  }
}

std::size_t Store::unit_of(std::uint32_t slice) const {
  const auto found = std::ranges::lower_bound(units_, slice, {}, &Unit::slice);
  expect(found != units_.end() && found->slice == slice, "a slice is not on this ps");
  return found - units_.begin();
}

bool Store::is_frozen(const Unit& unit) const {
  return unit.dense != nullptr && model_.variables[unit.dense->slice.variable].frozen;
}

std::size_t Store::read_rows(const Message& message, wire::Rows::Reader rows,
                             Contribution& into) const {
  expect(has_tables() && rows.getCounts().size() == shard_->tables().size(),
         "the rows are not of this model's tables");
  for (const std::uint32_t count : rows.getCounts()) into.counts.push_back(count);
  into.ids = message.hold(rows.getIds());
  const auto floats = shard_->measure({into.counts, into.ids.as<std::uint64_t>()});
  expect(floats && *floats < most_row_floats,
         "a row id is out of range or not on this ps, or there are too many");
  return floats.value_or(0);
}

void Store::pull(const Address& from, const Message& message, Answer answer) {
  const auto pull = message.root().getPull();
  Request request{from_wire(pull.getTicket()), false, pull.getLatest(), pull.getCount()};
  expect(pull.getSlices().size() <= units_.size(), "there are more slices than this ps has");
  for (const std::uint32_t slice : pull.getSlices()) request.units.push_back(unit_of(slice));
  if (pull.hasRows()) {
    request.row_floats = read_rows(message, pull.getRows(), request.rows);
    request.units.push_back(table_unit());
  }
  expect(!request.units.empty(), "a pull asks for nothing");
  answer_or_hold(from, std::move(request), answer);
}

void Store::push(const Address& from, const Message& message, Answer answer) {
  const auto push = message.root().getPush();
  const auto batch = push.getBatch();
  const std::size_t lane = batch.getLane();
  const std::uint64_t count = batch.getCount();
  const Lane after = from_wire(batch.getAfter());
  const Contribution blank{true, batch.getRows(), push.getScale()};
  expect(lane < ledger_.lane_count() &&
             std::cmp_less_equal(blank.rows, model_.job.train.batch_size) &&
             (sync_ || blank.rows > 0) && blank.scale >= 0 && blank.scale <= 1,
         "a batch's lane, rows or scale is out of range");

  Request request{from_wire(push.getTicket()), true, false, count + 1};
  arriving_.clear();
  for (const auto tensor : push.getSlices()) {
    const std::size_t index = unit_of(tensor.getId());
    expect(request.units.empty() || index > request.units.back(), "the slices are out of order");
    request.units.push_back(index);
    const bool has_data = blank.rows > 0 && !is_frozen(units_[index]);
    const Slice& slice = units_[index].dense->slice;
    arriving_.emplace_back(blank).gradient =
        floats_of(message, tensor, has_data ? slice.count : 0, pool_);
    // The scale clips gradients, and a statistic is none.
    if (model_.variables[slice.variable].role == Variable::Role::statistic)
      arriving_.back().scale = 1;
  }
  if (push.hasRows()) {
    Contribution& rows = arriving_.emplace_back(blank);
    const std::size_t floats = read_rows(message, push.getRows(), rows);
    rows.gradient = message.hold(push.getRows().getGradients());
    expect(rows.gradient.bytes() == floats * sizeof(float),
           "the rows' gradients have the wrong size");
    request.units.push_back(table_unit());
  }
  expect(!request.units.empty() &&
             std::ranges::all_of(
                 request.units,
                 [&](std::size_t unit) { return count <= ledger_.expected(unit, lane); }),
         "a push is empty, or skips a batch");

  // This is the duplicate check: a unit that has had this batch leaves it alone.
  const auto is_new = [&](std::size_t unit) { return count == ledger_.expected(unit, lane); };
  const auto first_new = std::ranges::find_if(request.units, is_new);
  if (first_new != request.units.end()) {
    const std::uint64_t version = ledger_.version(*first_new);
    const std::uint64_t missed = sync_ ? 0 : version - std::min(version, push.getBasedOn());
    if (std::cmp_greater(missed, model_.job.train.max_staleness.value_or(INT64_MAX))) {
      request.verdict = wire::Verdict::STALE;
      arriving_.clear();
    } else {
      ++pushes_;
      staleness_ += missed;
      ledger_.note_position(lane, count, after);
    }
  }
  bool stepped = false;
  for (std::size_t i = 0; i < arriving_.size(); ++i) {
    const std::size_t unit = request.units[i];
    if (!is_new(unit)) continue;
    if (sync_) {
      stepped |= gather(unit, lane, std::move(arriving_[i]));
    } else {
      apply(unit, {&arriving_[i], 1});
      ledger_.note_update(unit, lane);
    }
  }
  arriving_.clear();

  for (auto held = held_.begin(); stepped && held != held_.end();) {
    const bool due = is_due(held->second);
    if (due) answer(held->first.first, values_for(held->second));
    held = due ? held_.erase(held) : std::next(held);
  }
  if (batch.getWantsValues()) answer_or_hold(from, std::move(request), answer);
}

bool Store::gather(std::size_t index, std::size_t lane, Contribution part) {
  Unit& unit = units_[index];
  if (unit.exhausted || unit.pending[lane].present) return false;
  unit.pending[lane] = std::move(part);
  if (++unit.arrived < unit.pending.size()) return false;

  double rows = 0;
  for (const Contribution& each : unit.pending) rows += each.rows;
  unit.exhausted = rows == 0;
  if (!unit.exhausted) {
    for (Contribution& each : unit.pending) each.scale *= static_cast<float>(each.rows / rows);
    apply(index, unit.pending);
    ledger_.note_update(index, lane);
  }
  std::ranges::fill(unit.pending, Contribution());
  unit.arrived = 0;
  return true;
}

void Store::apply(std::size_t index, std::span<Contribution> parts) {
  Unit& unit = units_[index];
  if (is_frozen(unit)) return;
  gradients_.clear();
  row_batches_.clear();
  for (const Contribution& part : parts) {
    if (part.rows == 0) continue;
    if (unit.dense != nullptr) {
      gradients_.push_back({part.gradient.floats(), part.scale});
    } else {
      row_batches_.push_back(
          {part.counts, part.ids.as<std::uint64_t>(), part.gradient.floats(), part.scale});
      platform_.account(Effort::table_rows, static_cast<double>(row_batches_.back().ids.size()));
    }
  }
  if (unit.dense != nullptr) {
    platform_.account(Effort::updated_floats, static_cast<double>(unit.dense->slice.count) *
                                                  (2 + static_cast<double>(gradients_.size())) / 3);
  }
  if (platform_.skips_arithmetic()) return;
  const std::uint64_t step = base_step_ + ledger_.version(index);
  if (unit.dense != nullptr ? shard_->update(*unit.dense, gradients_, step)
                            : shard_->update_rows(row_batches_, step))
    return;
  throw Failure(
      "the gradient of {} is not finite at step {}, and no checkpoint holds it. Lower the learning "
      "rate, set `train.clip_norm`, or scale the inputs",
      unit.dense != nullptr ? model_.variables[unit.dense->slice.variable].name : "a table",
      step + 1);
}

void Store::store(const Address& from, const Message& message, Answer answer) {
  const auto store = message.root().getStore();
  Request request{from_wire(store.getTicket()), false, true};
  std::vector<Buffer> arrived;
  for (const auto tensor : store.getSlices()) {
    request.units.push_back(unit_of(tensor.getId()));
    arrived.push_back(
        floats_of(message, tensor, units_[request.units.back()].dense->slice.count, pool_));
    expect(std::ranges::all_of(arrived.back().as<float>(),
                               [](float value) { return std::isfinite(value); }),
           "a value is not finite");
  }
  expect(!arrived.empty(), "a store holds nothing");
  for (std::size_t i = 0; i < arrived.size(); ++i) {
    Contribution part{true, 1, 1, arrived[i]};
    if (store.getAsGradient()) {
      apply(request.units[i], {&part, 1});
      continue;
    }
    Buffer& weights = units_[request.units[i]].dense->weights = pool_.take(arrived[i].bytes());
    std::ranges::copy(arrived[i].as<float>(), weights.floats());
  }
  answer_or_hold(from, std::move(request), answer);
}

bool Store::is_due(const Request& request) const {
  return !sync_ || request.latest || std::ranges::all_of(request.units, [&](std::size_t unit) {
    return ledger_.version(unit) >= request.version ||
           (request.answers_push && units_[unit].exhausted);
  });
}

void Store::answer_or_hold(const Address& from, Request request, Answer answer) {
  if (is_due(request)) return answer(from, values_for(request));
  request.since = platform_.now();
  held_[{from, request.answers_push}] = std::move(request);
}

Message Store::values_for(const Request& request) {
  MessageBuilder message(pool_);
  auto values = message->initValues();
  to_wire(request.ticket, values.initTicket());
  values.setAnswersPush(request.answers_push);
  if (request.since != TimePoint())
    values.setHeldSeconds(static_cast<float>(to_seconds(platform_.now() - request.since)));

  const bool exact = sync_ && !request.latest;
  wire::Verdict verdict = request.verdict;
  std::uint64_t version = exact ? request.version : ledger_.version(request.units.front());
  for (const std::size_t unit : exact ? std::span(request.units) : std::span<const std::size_t>()) {
    if (ledger_.version(unit) < request.version) verdict = wire::Verdict::EXHAUSTED;
    if (ledger_.version(unit) <= request.version + 1) continue;
    verdict = wire::Verdict::BEHIND;
    version = ledger_.version(unit);
  }
  values.setVerdict(verdict);
  values.setVersion(version);
  if (verdict == wire::Verdict::EXHAUSTED || verdict == wire::Verdict::BEHIND)
    return message.finish();

  // A step that some units have applied is redone on the values from before it.
  const auto wants_previous = [&](std::size_t unit) {
    return exact && ledger_.version(unit) > request.version;
  };
  const auto travels = [&](std::size_t unit) {
    return units_[unit].dense != nullptr && !(request.answers_push && is_frozen(units_[unit]));
  };
  auto slices =
      values.initSlices(static_cast<unsigned>(std::ranges::count_if(request.units, travels)));
  unsigned next = 0;
  for (const std::size_t unit : request.units) {
    if (!travels(unit)) continue;
    const Shard::Dense& dense = *units_[unit].dense;
    const Buffer& weights =
        wants_previous(unit) && !dense.previous.empty() ? dense.previous : dense.weights;
    if (!request.latest && travels_as_bf16(model_, dense.slice.variable)) {
      to_wire_bf16(message, units_[unit].slice, weights, pool_, slices[next++]);
    } else {
      to_wire(message, units_[unit].slice, weights, slices[next++]);
    }
  }
  if (request.row_floats > 0) {
    const Buffer rows = pool_.take_floats(request.row_floats);
    const RowBatch wanted{request.rows.counts, request.rows.ids.as<std::uint64_t>()};
    const bool previous = wants_previous(table_unit());
    platform_.account(Effort::table_rows, static_cast<double>(wanted.ids.size()));
    if (!platform_.skips_arithmetic())
      shard_->read_rows(wanted, table_step() - (previous ? 1 : 0), previous, rows.floats());
    values.adoptRows(message.data(rows));
  }
  return message.finish();
}

}  // namespace troupe
