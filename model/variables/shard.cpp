#include "model/variables/shard.hpp"

#include <cstring>
#include <mutex>
#include <utility>

#include "kernels/cpu/short_rows.hpp"

namespace troupe {
namespace {

constexpr std::size_t floats_per_line = cache_line_bytes / sizeof(float);
constexpr std::size_t lines_per_piece = 512;
constexpr std::size_t rows_per_piece = 256;

}  // namespace

Shard::Shard(const Model& model, std::size_t ps, std::size_t ps_count, const Upkeep& upkeep,
             BufferPool& pool, ThreadTeam& team)
    : model_(model), ps_(ps), ps_count_(ps_count), upkeep_(upkeep), pool_(pool), team_(team) {
  const std::vector<Slice> slices = slice_variables(model, ps_count);
  for (std::size_t number = 0; number < slices.size(); ++number) {
    const Slice& slice = slices[number];
    if (slice.ps != ps) continue;
    const Variable& variable = model.variables[slice.variable];
    Dense& dense = dense_[number] = {slice, model.optimizer_of(slice.variable, upkeep.replicas),
                                     pool.take_floats(slice.count)};
    variable.initializer.fill(variable.random_key(model.job.seed), slice.first,
                              dense.weights.as<float>());
    if (upkeep.training) dense.slots = dense.optimizer.formula->slots();
    dense.state = pages_->take_floats(dense.slots.size() * slice.count);
    for (std::size_t s = 0; s < dense.slots.size(); ++s) {
      std::fill_n(dense.state.floats() + s * slice.count, slice.count, dense.slots[s].initial);
    }
  }
  tables_.reserve(model.input.tables.size());
  for (std::size_t t = 0; t < model.input.tables.size(); ++t)
    tables_.emplace_back(model, t, upkeep, *pages_);
  merged_.resize(tables_.size());
}

std::size_t Shard::memory_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [number, dense] : dense_) bytes += dense.weights.bytes() + dense.state.bytes();
  for (const Table& table : tables_) bytes += table.memory_bytes();
  return bytes;
}

bool Shard::update(Dense& dense, std::span<const ScaledGradient> gradients, std::uint64_t step) {
  const std::size_t count = dense.slice.count;
  if (!dense.state.empty() && !dense.state.is_sole_owner()) {
    const Buffer being_saved = std::exchange(dense.state, pages_->take(dense.state.bytes()));
    std::memcpy(dense.state.data(), being_saved.data(), being_saved.bytes());
  }
  dense.previous = {};
  const bool in_place = !upkeep_.keeps_previous && dense.weights.is_sole_owner();
  const Buffer before =
      in_place ? dense.weights : std::exchange(dense.weights, pool_.take_floats(count));
  const DenseUpdate update{gradients, before.floats(), dense.weights.floats(), dense.state.floats(),
                           count};
  const OptimizerStep now = dense.optimizer.step(step);
  std::atomic<bool> finite = true;
  team_.run_ranges((count + floats_per_line - 1) / floats_per_line, lines_per_piece,
                   [&](std::size_t first, std::size_t end) {
                     if (!dense.optimizer.formula->update(now, update, first * floats_per_line,
                                                          std::min(count, end * floats_per_line))) {
                       finite = false;
                     }
                   });
  if (upkeep_.keeps_previous) dense.previous = before;
  return finite;
}

std::optional<std::size_t> Shard::measure(const RowBatch& batch) const {
  if (batch.counts.size() != tables_.size()) return std::nullopt;
  std::size_t floats = 0;
  std::span<const std::uint64_t> rest = batch.ids;
  for (std::size_t t = 0; t < tables_.size(); ++t) {
    if (batch.counts[t] > rest.size()) return std::nullopt;
    const std::uint64_t rows = model_.input.tables[t].rows;
    for (const std::uint64_t id : rest.first(batch.counts[t])) {
      if ((rows != 0 && id >= rows) || !holds_row(t, id)) return std::nullopt;
    }
    rest = rest.subspan(batch.counts[t]);
    floats += batch.counts[t] * tables_[t].width();
  }
  return rest.empty() ? std::optional(floats) : std::nullopt;
}

void Shard::find_starts(std::span<const RowBatch> batches) {
  starts_.clear();
  for (const RowBatch& batch : batches) {
    Start start{0, 0};
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      starts_.push_back(start);
      start = {start.id + batch.counts[t], start.value + batch.counts[t] * tables_[t].width()};
    }
  }
}

void Shard::each_table(std::size_t rows, FunctionRef<void(std::size_t)> visit) {
  std::mutex mutex;
  std::exception_ptr failure;
  const std::size_t pieces = 1 + rows / rows_per_piece;
  team_.run_ranges(tables_.size(), tables_.size() / pieces,
                   [&](std::size_t first, std::size_t end) {
                     try {
                       for (std::size_t t = first; t < end; ++t) visit(t);
                     } catch (...) {  // A table grows, and so can run out of memory.
                       const std::lock_guard lock(mutex);
                       failure = std::current_exception();
                     }
                   });
  if (failure) std::rethrow_exception(failure);
}

void Shard::read_rows(const RowBatch& batch, std::uint64_t step, bool previous, float* out) {
  find_starts({&batch, 1});
  each_table(batch.ids.size(), [&](std::size_t t) {
    const auto ids = batch.ids.subspan(starts_[t].id, batch.counts[t]);
    float* weights = out + starts_[t].value;
    previous ? tables_[t].read_previous(ids, step, weights) : tables_[t].read(ids, step, weights);
  });
}

bool Shard::update_table(std::size_t table, std::span<const RowBatch> batches, std::uint64_t step) {
  const auto ids_in = [&](std::size_t b) {
    return batches[b].ids.subspan(starts_[b * tables_.size() + table].id, batches[b].counts[table]);
  };
  const auto gradients_in = [&](std::size_t b) {
    return batches[b].gradients + starts_[b * tables_.size() + table].value;
  };
  if (batches.size() == 1 && batches[0].scale == 1)
    return tables_[table].update(ids_in(0), gradients_in(0), step);

  auto& [rows, sums] = merged_[table];
  const std::size_t width = tables_[table].width();
  std::size_t most = 0;
  for (const RowBatch& batch : batches) most += batch.counts[table];
  rows.clear();
  sums.assign(most * width, 0);
  for (std::size_t b = 0; b < batches.size(); ++b) {
    const float* gradient = gradients_in(b);
    for (const std::uint64_t id : ids_in(b)) {
      add_scaled(&sums[rows.insert(id) * width], std::exchange(gradient, gradient + width),
                 batches[b].scale, width);
    }
  }
  return tables_[table].update(rows.ids(), sums.data(), step);
}

bool Shard::update_rows(std::span<const RowBatch> batches, std::uint64_t step) {
  find_starts(batches);
  std::atomic<bool> finite = true;
  each_table(batches.front().ids.size() * batches.size(), [&](std::size_t t) {
    if (!update_table(t, batches, step)) finite = false;
  });
  return finite;
}

}  // namespace troupe
