#pragma once

#include <optional>

#include "schema/convert.hpp"

namespace troupe {

/// How far training has got on all the ps together.
struct Standing {
  std::uint64_t lineage = 0;
  std::uint64_t base_step = 0;
  std::uint64_t step = 0;  ///< The steps that every variable has had.
  std::vector<LaneState> lanes;

  /// From each ps's state, in shard order. Nothing unless they hold one model between them.
  static std::optional<Standing> of(std::span<const wire::PsState::Reader> states, bool sync);
  /// The furthest that any of them has got, whatever it holds.
  static std::uint64_t furthest_step(std::span<const wire::PsState::Reader> states, bool sync);

  bool has_partial_batches() const;
  std::uint64_t examples() const;
};

}  // namespace troupe
