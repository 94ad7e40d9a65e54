#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace troupe {

/// Where a window of rows starts in its stream.
struct WindowStart {
  std::uint64_t epoch = 0;
  std::uint64_t chunk = 0;  ///< Among the stream's chunks of that epoch.
  std::uint64_t block = 0;

  auto operator<=>(const WindowStart&) const = default;
};

/// A deterministic, resumable sequence of batches, and how far it has got.
///
/// The input is dealt into `streams`, which together cover each row once per epoch. A lane takes
/// every `stride`-th batch of one of them.
struct Lane {
  std::uint64_t stream = 0;
  std::uint64_t streams = 1;
  std::uint64_t stride = 1;
  std::uint64_t next_batch = 0;  ///< The number, in the stream, of the batch that it takes next.

  // The stream's first unread row, and the number of the batch that starts there.
  WindowStart window;
  std::uint64_t row = 0;
  std::uint64_t batch = 0;

  std::uint64_t examples = 0;
  std::uint64_t skipped_rows = 0;

  /// Of the bytes of the first epoch's windows before `checked_until`. With it, a later run can
  /// tell whether large files still hold what was trained on, and this run needs no pass for that.
  std::uint64_t checksum = 0;
  WindowStart checked_until;

  bool is_valid() const {
    return stream < streams && stride > 0 && next_batch - batch <= 2 * stride;
  }
  auto operator<=>(const Lane&) const = default;
};

/// Resident data is one stream, so that its batches are the same for any number of lanes.
std::vector<Lane> make_lanes(std::size_t count, bool is_resident);

/// Halves lanes until there are `count`; they still cover what they covered.
void split_lanes(std::vector<Lane>& lanes, std::size_t count);

}  // namespace troupe
