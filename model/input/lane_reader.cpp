#include "model/input/lane_reader.hpp"

namespace troupe {
namespace {

/// A stream that is dealt no rows this many epochs running has none: an endless job must not spin.
constexpr int most_empty_epochs = 64;

}  // namespace

bool LaneReader::next(Lane& lane, Batch& batch) {
  batch.clear();
  while (lane.batch < lane.next_batch) {
    if (!advance(lane, nullptr)) return false;
  }
  if (!advance(lane, &batch)) return false;
  lane.next_batch += lane.stride;
  lane.examples += batch.rows.size();
  return true;
}

bool LaneReader::advance(Lane& lane, Batch* batch) {
  std::size_t taken = 0;
  int empty_epochs = 0;
  while (lane.window.epoch < batching_.epochs && empty_epochs < most_empty_epochs) {
    const Window& window = windows_.at(lane.window);
    if (lane.window.epoch == 0 && lane.window == lane.checked_until) {
      lane.checksum += window.checksum;
      lane.checked_until = window.next;
    }
    const std::size_t rows = window.examples->rows;
    const std::size_t count =
        std::min(batching_.batch_size - taken, rows - std::min(rows, lane.row));
    if (batch != nullptr && count > 0) {
      batch->owners.push_back(window.examples);
      for (std::size_t i = lane.row; i < lane.row + count; ++i) {
        batch->rows.push_back({window.examples.get(), window.order.empty() ? i : window.order[i]});
      }
    }
    taken += count;
    lane.row += count;
    const bool ends_epoch = window.next.epoch != lane.window.epoch;
    const bool pads = batching_.whole_steps && lane.batch % lane.stride != 0;
    if (taken == batching_.batch_size || (ends_epoch && (taken > 0 || pads))) {
      ++lane.batch;
      return true;
    }
    // Lanes that share a stream would each count its bad rows; the one that passes them does.
    if (batch != nullptr) lane.skipped_rows += window.examples->tally.skipped_as(Skip::bad);
    if (ends_epoch) ++empty_epochs;
    lane.window = window.next;
    lane.row = 0;
  }
  return false;
}

}  // namespace troupe
