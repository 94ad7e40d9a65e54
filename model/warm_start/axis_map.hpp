#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace troupe {

/// Where the positions along one axis of a source's variable are in today's variable. "Old" is the
/// source's, and "new" is today's. A position that no run covers is gone, or has been added.
struct AxisMap {
  /// Neighbouring positions that stay together.
  struct Run {
    std::uint64_t old_first;
    std::uint64_t new_first;
    std::uint64_t count;

    bool operator==(const Run&) const = default;
  };

  std::uint64_t old_size = 0;
  std::uint64_t new_size = 0;
  std::vector<Run> runs;  ///< In order of their old positions. They do not overlap.

  static AxisMap identity(std::uint64_t size);
  /// Each position follows its value.
  static AxisMap of_values(std::span<const std::string> old_values,
                           std::span<const std::string> new_values);

  /// Adds a run that starts after all others, by its old position.
  void add(const Run& run);
  /// Adds the runs of a part of this axis, which starts at these positions.
  void add(const AxisMap& part, std::uint64_t old_first, std::uint64_t new_first);
  /// Makes both axes longer by those of `next`.
  void append(const AxisMap& next);

  bool is_identity() const;
  /// The run that has an old position; null if the position is gone.
  const Run* find_run(std::uint64_t old_position) const;
  std::optional<std::uint64_t> find(std::uint64_t old_position) const;

  bool operator==(const AxisMap&) const = default;
};

}  // namespace troupe
