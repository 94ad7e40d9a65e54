#pragma once

#include "kernels/random.hpp"
#include "model/input/lane.hpp"
#include "model/input/training_data.hpp"

namespace troupe {

/// Gives the blocks of one stream, window by window. Which blocks make a window is part of the
/// checkpoint format, as positions count in them.
class WindowReader {
 public:
  /// A window is about this much of the files, unpacked.
  static constexpr std::size_t window_bytes = std::size_t{8} << 20U;

  /// For the stream of this lane, in the order that the data asks for.
  static std::unique_ptr<WindowReader> of(const TrainingData& data, const Lane& lane);
  virtual ~WindowReader() = default;

  virtual void begin(const WindowStart& start) = 0;
  /// False at the end of the window.
  virtual bool next(Block& block) = 0;
  /// Where the window after it starts, once `next` has returned false.
  virtual WindowStart end() const = 0;
};

std::unique_ptr<WindowReader> make_block_windows(const TrainingData& data, const Lane& lane);
std::unique_ptr<WindowReader> make_spread_windows(const TrainingData& data, const Lane& lane);

/// Whether the files still hold the bytes that the lanes have read. It reads those again.
bool holds_what_was_read(const TrainingData& data, std::span<const Lane> lanes);

/// Fisher and Yates's shuffle, from the counter-based generator.
template <class T>
void shuffle(std::vector<T>& items, std::uint64_t key) {
  for (std::size_t i = items.size(); i > 1; --i) {
    std::swap(items[i - 1], items[random_below(key, i, i)]);
  }
}

}  // namespace troupe
