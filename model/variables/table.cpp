#include "model/variables/table.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/cpu/short_rows.hpp"
#include "model/error.hpp"

namespace troupe {
namespace {

constexpr std::size_t page_floats = std::size_t{32} * 1024;
constexpr std::size_t stamp_floats = 2;
constexpr std::size_t lookups_ahead = 16;
constexpr std::size_t memo_count = 1024;

}  // namespace

Table::Table(const Model& model, std::size_t index, const Upkeep& upkeep, BufferPool& pool)
    : upkeep_(upkeep), pool_(pool), growing_(model.input.tables[index].rows == 0) {
  for (const auto& spec : model.input.tables[index].parts) {
    const Variable& variable = model.variables[spec.variable];
    Part& part = parts_.emplace_back(Part{model.optimizer_of(spec.variable, upkeep.replicas),
                                          {},
                                          variable.initializer,
                                          variable.random_key(model.job.seed),
                                          variable.frozen,
                                          spec.width,
                                          spec.offset,
                                          stride_,
                                          {}});
    if (upkeep.training) part.slots = part.optimizer.formula->slots();
    if (upkeep.training && part.optimizer.formula->drifts()) {
      drifts_ = true;
      part.memos.resize(memo_count);
    }
    width_ += part.width;
    stride_ += part.width * (1 + part.slots.size());
  }
  if (drifts_) stride_ += stamp_floats;
  page_shift_ = std::bit_width(std::max<std::size_t>(page_floats / stride_, 1)) - 1;
  scratch_.resize(stride_);
}

void Table::initial_weights(std::uint64_t id, float* out) const {
  if (growing_ && !upkeep_.training) return std::fill(out, out + width_, 0.0F);
  for (const Part& part : parts_)
    part.initializer.fill_row(part.key, id, {out + part.offset, part.width});
}

void Table::copy_weights(const float* from, float* out) const {
  for (const Part& part : parts_)
    copy_floats(from + part.row_offset, part.width, out + part.offset);
}

void Table::current_weights(const float* from, std::uint64_t step, float* out) {
  if (!drifts_) return copy_weights(from, out);
  copy_floats(from, stride_, scratch_.data());
  catch_up(scratch_.data(), step);
  copy_weights(scratch_.data(), out);
}

void Table::set_stamp(float* at, std::uint64_t step) const {
  if (drifts_) std::memcpy(at + stride_ - stamp_floats, &step, sizeof step);
}

void Table::catch_up(float* at, std::uint64_t step) {
  std::uint64_t since = 0;
  std::memcpy(&since, at + stride_ - stamp_floats, sizeof since);
  if (since >= step) return;
  for (Part& part : parts_) {
    if (part.memos.empty() || part.frozen) continue;
    auto& memo = part.memos[since % memo_count];
    if (memo.from != since || memo.to != step) {
      memo = {since, step, part.optimizer.formula->drift(part.optimizer.schedule, since, step)};
    }
    const Drift drift = memo.drift;
    float* weights = at + part.row_offset;
    float* first = weights + part.width;
    float* second = first + part.width;
    for (std::size_t i = 0; i < part.width; ++i) {
      if (drift.travel != 0 && second[i] != 0) {
        weights[i] -=
            drift.travel * second[i] / (std::sqrt(first[i]) * drift.root_decay + drift.epsilon);
      }
      first[i] *= drift.first_decay;
      if (part.slots.size() > 1) second[i] *= drift.second_decay;
    }
  }
}

void Table::read(std::span<const std::uint64_t> ids, std::uint64_t step, float* out) {
  touched_.resize(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i + lookups_ahead < ids.size()) index_.prefetch(ids[i + lookups_ahead]);
    const std::uint32_t number = index_.find(ids[i]);
    touched_[i] = number == IdIndex::absent ? nullptr : row(number);
    if (touched_[i] != nullptr) prefetch(touched_[i], stride_ * sizeof(float));
  }
  for (std::size_t i = 0; i < ids.size(); ++i, out += width_) {
    touched_[i] == nullptr ? initial_weights(ids[i], out) : current_weights(touched_[i], step, out);
  }
}

void Table::read_previous(std::span<const std::uint64_t> ids, std::uint64_t step, float* out) {
  read(ids, step, out);
  IdIndex changed;
  for (const std::uint64_t id : previous_ids_) changed.insert(id);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::uint32_t number = changed.find(ids[i]);
    if (number != IdIndex::absent)
      copy_floats(&previous_weights_[number * width_], width_, out + i * width_);
  }
}

float* Table::add_row(std::uint64_t id, std::uint64_t step) {
  const std::size_t number = index_.size() - 1;
  if (number + 1 >= IdIndex::absent) throw Failure("a table has over 2^32 rows on one ps; add ps");
  if (number >> page_shift_ == pages_.size())
    pages_.push_back(pool_.take_floats(stride_ << page_shift_));
  float* at = row(static_cast<std::uint32_t>(number));
  for (const Part& part : parts_) {
    float* values = at + part.row_offset;
    part.initializer.fill_row(part.key, id, {values, part.width});
    for (const Slot& slot : part.slots) std::fill_n(values += part.width, part.width, slot.initial);
  }
  set_stamp(at, step);
  return at;
}

void Table::set_aside(std::uint32_t number) {
  const std::size_t before = aside_numbers_.size();
  if (aside_numbers_.insert(number) == before)
    aside_rows_.insert(aside_rows_.end(), row(number), row(number) + stride_);
}

bool Table::update(std::span<const std::uint64_t> ids, const float* gradients, std::uint64_t step) {
  touched_.resize(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i + lookups_ahead < ids.size()) index_.prefetch(ids[i + lookups_ahead]);
    const std::size_t known = index_.size();
    const std::uint32_t number = index_.insert(ids[i]);
    touched_[i] = number == known ? add_row(ids[i], step) : row(number);
    prefetch(touched_[i], stride_ * sizeof(float));
    if (number >= saved_ && number < to_save_) set_aside(number);
  }
  for (float* at : drifts_ ? std::span(touched_) : std::span<float*>()) {
    catch_up(at, step);
    set_stamp(at, step + 1);
  }
  if (upkeep_.keeps_previous) {
    previous_ids_.assign(ids.begin(), ids.end());
    previous_weights_.resize(ids.size() * width_);
    for (std::size_t i = 0; i < ids.size(); ++i)
      copy_weights(touched_[i], &previous_weights_[i * width_]);
  }
  bool finite = true;
  for (const Part& part : parts_) {
    if (part.frozen || ids.empty()) continue;
    finite &= part.optimizer.formula->update_rows(
        part.optimizer.step(step),
        {touched_, part.row_offset, part.width, gradients + part.offset, width_});
  }
  return finite;
}

float* Table::edit(std::uint64_t id, std::size_t part, std::uint64_t step) {
  const std::size_t known = index_.size();
  const std::uint32_t number = index_.insert(id);
  return (number == known ? add_row(id, step) : row(number)) + parts_[part].row_offset;
}

void Table::restore(std::uint64_t id, const float* stored) {
  float* at = edit(id, 0, 0);
  const float* state = stored + width_;
  for (const Part& part : parts_) {
    copy_floats(stored + part.offset, part.width, at + part.row_offset);
    const std::size_t count = part.width * part.slots.size();
    copy_floats(std::exchange(state, state + count), count, at + part.row_offset + part.width);
  }
  if (!drifts_) return;
  for (const Part& part : parts_)
    copy_floats(state + part.offset, part.width, at + part.row_offset);
  copy_floats(state + width_, stamp_floats, at + stride_ - stamp_floats);
}

void Table::begin_saving(std::uint64_t step) {
  end_saving();
  saving_step_ = step;
  to_save_ = index_.size();
}

std::size_t Table::save_some(std::span<std::uint64_t> ids, float* stored) {
  const std::size_t count = std::min(ids.size(), to_save_ - saved_);
  for (std::size_t i = 0; i < count; ++i, ++saved_, stored += stored_width()) {
    ids[i] = index_.ids()[saved_];
    if (saved_ + lookups_ahead < to_save_) aside_numbers_.prefetch(saved_ + lookups_ahead);
    const std::uint32_t aside = aside_numbers_.find(saved_);
    const float* at = aside == IdIndex::absent ? row(static_cast<std::uint32_t>(saved_))
                                               : &aside_rows_[aside * stride_];
    current_weights(at, saving_step_, stored);
    float* state = stored + width_;
    for (const Part& part : parts_) {
      const std::size_t floats = part.width * part.slots.size();
      copy_floats(at + part.row_offset + part.width, floats, std::exchange(state, state + floats));
    }
    if (!drifts_) continue;
    copy_weights(at, state);
    copy_floats(at + stride_ - stamp_floats, stamp_floats, state + width_);
  }
  if (saved_ == to_save_) end_saving();
  return count;
}

void Table::end_saving() {
  saved_ = to_save_ = 0;
  aside_numbers_ = IdIndex();
  aside_rows_ = std::vector<float>();
}

}  // namespace troupe
