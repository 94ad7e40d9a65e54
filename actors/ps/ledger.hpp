#pragma once

#include <array>

#include "schema/convert.hpp"

namespace troupe {

/// Which batches each unit of a ps has applied. A unit is a slice of a variable, or all the tables.
/// Units count for themselves, because a worker may die between pushing to one and to the next.
class Ledger {
 public:
  Ledger(std::size_t units, const std::vector<Lane>& lanes, bool sync);

  std::size_t lane_count() const { return history_.size(); }
  /// The updates made to a unit since the setup.
  std::uint64_t version(std::size_t unit) const { return units_[unit].version; }
  /// The count of the batch that a unit takes next from a lane.
  std::uint64_t expected(std::size_t unit, std::size_t lane) const {
    return sync_ ? units_[unit].version : units_[unit].counts[lane];
  }

  /// Notes where a lane stands after its batch `count`.
  void note_position(std::size_t lane, std::uint64_t count, const Lane& after);
  /// In sync mode an update holds a batch of every lane.
  void note_update(std::size_t unit, std::size_t lane);

  std::vector<LaneState> lanes() const;

 private:
  struct Unit {
    std::uint64_t version = 0;
    std::vector<std::uint64_t> counts;
  };

  /// Units are never more than a batch apart, so a few positions are enough.
  using History = std::array<Lane, 4>;

  bool sync_;
  std::vector<Unit> units_;
  std::vector<History> history_;
};

}  // namespace troupe
