#pragma once

#include "actors/ps/ledger.hpp"
#include "actors/runtime/platform.hpp"
#include "model/variables/shard.hpp"

namespace troupe {

/// Whether a slice travels as bfloat16. It goes by the whole variable, which is the same on any
/// number of ps.
inline bool travels_as_bf16(const Model& model, std::size_t variable) {
  return model.job.train.bf16_on_wire && model.variables[variable].size() >= 1024;
}

/// A ps's variables and the rules for changing them: each batch once, and in sync mode a step's
/// batches together, in lane order. A request is checked whole before any of it takes effect.
class Store {
 public:
  using Answer = FunctionRef<void(const Address&, Message)>;

  Store(std::unique_ptr<Shard> shard, const std::vector<Lane>& lanes, std::uint64_t base_step,
        Platform& platform, BufferPool& pool);

  Shard& shard() { return *shard_; }
  bool holds_nothing() const { return units_.empty(); }
  std::vector<LaneState> lanes() const { return ledger_.lanes(); }
  std::uint64_t base_step() const { return base_step_; }
  /// The global step that the tables are at.
  std::uint64_t table_step() const {
    return base_step_ + (has_tables() ? ledger_.version(table_unit()) : 0);
  }
  std::uint64_t pushes() const { return pushes_; }
  std::uint64_t staleness() const { return staleness_; }

  /// Forgets the requests that are waiting.
  void fence();

  // These throw a Failure if a variable stops being finite; the store is then useless.
  void pull(const Address& from, const Message& message, Answer answer);
  void push(const Address& from, const Message& message, Answer answer);
  void store(const Address& from, const Message& message, Answer answer);

 private:
  /// One lane's gradient for one unit.
  struct Contribution {
    bool present = false;
    std::uint32_t rows = 0;
    float scale = 1;
    Buffer gradient;
    Buffer ids;
    std::vector<std::uint32_t> counts;
  };

  struct Unit {
    std::size_t slice = 0;
    Shard::Dense* dense = nullptr;      ///< Null for the tables.
    std::vector<Contribution> pending;  ///< Sync mode: by lane.
    std::size_t arrived = 0;
    bool exhausted = false;
  };

  struct Request {
    Ticket ticket;
    bool answers_push = false;
    bool latest = false;
    std::uint64_t version = 0;  ///< Sync mode: the one that is wanted.
    std::vector<std::size_t> units;
    Contribution rows;
    std::size_t row_floats = 0;
    wire::Verdict verdict = wire::Verdict::APPLIED;
    TimePoint since;
  };

  bool has_tables() const { return !units_.empty() && units_.back().dense == nullptr; }
  std::size_t table_unit() const { return units_.size() - 1; }
  std::size_t unit_of(std::uint32_t slice) const;
  bool is_frozen(const Unit& unit) const;
  std::size_t read_rows(const Message& message, wire::Rows::Reader rows, Contribution& into) const;

  void apply(std::size_t index, std::span<Contribution> parts);
  bool gather(std::size_t index, std::size_t lane, Contribution part);
  bool is_due(const Request& request) const;
  void answer_or_hold(const Address& from, Request request, Answer answer);
  Message values_for(const Request& request);

  std::unique_ptr<Shard> shard_;
  const Model& model_;
  bool sync_;
  std::uint64_t base_step_;
  Platform& platform_;
  BufferPool& pool_;
  std::vector<Unit> units_;  // The slices in order, then the tables.
  Ledger ledger_;
  /// An actor has at most one pull and one push under way, which bounds these.
  std::map<std::pair<Address, bool>, Request> held_;
  std::vector<Contribution> arriving_;
  std::vector<ScaledGradient> gradients_;
  std::vector<RowBatch> row_batches_;
  std::uint64_t pushes_ = 0;
  std::uint64_t staleness_ = 0;
};

}  // namespace troupe
