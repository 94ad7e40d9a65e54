#pragma once

#include "kernels/thread_team.hpp"
#include "model/variables/sharding.hpp"
#include "model/variables/table.hpp"

namespace troupe {

/// Rows of all tables, table after table, with gradients if they are being updated.
struct RowBatch {
  std::span<const std::uint32_t> counts;
  std::span<const std::uint64_t> ids;
  const float* gradients = nullptr;
  float scale = 1;
};

/// The variables that one ps holds, with their optimizer state. With one ps, it is a whole model.
/// `step` is always the number of updates made so far.
class Shard {
 public:
  struct Dense {
    Slice slice;
    OptimizerSpec optimizer;
    /// Shared with messages and checkpoints, and so replaced rather than changed while they look.
    Buffer weights;
    Buffer previous;
    std::vector<Slot> slots;
    Buffer state;  ///< Slot after slot.
  };

  /// Holds initial values. The model, `pool` and `team` must outlive it.
  Shard(const Model& model, std::size_t ps, std::size_t ps_count, const Upkeep& upkeep,
        BufferPool& pool, ThreadTeam& team);

  const Model& model() const { return model_; }
  const Upkeep& upkeep() const { return upkeep_; }
  std::size_t ps() const { return ps_; }
  std::size_t ps_count() const { return ps_count_; }
  bool holds_row(std::size_t table, std::uint64_t id) const {
    return ps_of_row(table, id, ps_count_) == ps_;
  }
  std::size_t memory_bytes() const;

  /// By their number in `slice_variables`.
  std::map<std::size_t, Dense>& dense() { return dense_; }
  std::vector<Table>& tables() { return tables_; }

  /// Both updates add up the gradients in order, and return false if anything stopped being finite.
  bool update(Dense& dense, std::span<const ScaledGradient> gradients, std::uint64_t step);
  bool update_rows(std::span<const RowBatch> batches, std::uint64_t step);

  /// The floats in a batch's rows; nothing if it asks for rows that are not here.
  std::optional<std::size_t> measure(const RowBatch& batch) const;
  void read_rows(const RowBatch& batch, std::uint64_t step, bool previous, float* out);

 private:
  /// Where one table's share of a batch starts.
  struct Start {
    std::size_t id;
    std::size_t value;
  };

  struct Merged {
    IdIndex rows;
    std::vector<float> gradients;
  };

  void find_starts(std::span<const RowBatch> batches);
  bool update_table(std::size_t table, std::span<const RowBatch> batches, std::uint64_t step);
  void each_table(std::size_t rows, FunctionRef<void(std::size_t)> visit);

  const Model& model_;
  std::size_t ps_;
  std::size_t ps_count_;
  Upkeep upkeep_;
  BufferPool& pool_;
  ThreadTeam& team_;
  std::unique_ptr<BufferPool> pages_ = std::make_unique<BufferPool>();  // Never pinned or shared.
  std::map<std::size_t, Dense> dense_;
  std::vector<Table> tables_;
  std::vector<Start> starts_;
  std::vector<Merged> merged_;
};

}  // namespace troupe
