#pragma once

#include "model/input/window.hpp"

namespace troupe {

struct Batching {
  std::size_t batch_size = 1;
  std::uint64_t epochs = 1;
  /// Pads each epoch with empty batches to a multiple of the lane's stride, so that sync steps on
  /// resident data are what one trainer would see with a batch that many times larger.
  bool whole_steps = false;
};

/// Reads one lane's batches. It keeps no position: the Lane does, so any worker can go on from it.
class LaneReader {
 public:
  LaneReader(const TrainingData& data, const Batching& batching, const Lane& lane, int threads)
      : batching_(batching), windows_(data, lane, batching.epochs, threads) {}

  /// Takes the lane's next batch and moves the lane past it. At the end of the data it leaves the
  /// batch empty and returns false.
  bool next(Lane& lane, Batch& batch);

 private:
  /// Moves past one batch of the stream, collecting its rows if `batch` is given.
  bool advance(Lane& lane, Batch* batch);

  Batching batching_;
  WindowStream windows_;
};

}  // namespace troupe
