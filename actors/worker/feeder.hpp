#pragma once

#include <map>

#include "model/features/input_layer.hpp"
#include "model/input/lane_reader.hpp"
#include "schema/convert.hpp"

namespace troupe {

/// One batch of one lane, from being read until it is applied.
struct Work {
  InputLayer input;
  std::uint32_t lane = 0;
  std::uint64_t count = 0;
  Lane after;
  bool ends_step = true;  ///< False for all but a worker's last lane in a sync step.
  std::uint64_t key = 0;

  // Its table rows, by ps.
  std::uint64_t pull_number = 0;  ///< 0 until they are asked for.
  std::size_t rows_awaited = 0;
  std::vector<Buffer> rows;
  std::vector<std::uint64_t> based_on;

  std::vector<Buffer> sources;  ///< By node, once they are filled.
};

/// Reads a worker's lanes in turn, a batch ahead of the one in training.
class Feeder {
 public:
  Feeder(const Model& model, const TrainingData& data, const Batching& batching, ThreadTeam& team)
      : model_(model), data_(data), batching_(batching), team_(team) {}

  /// Starts from these positions. A lane that it had before keeps its decoded rows.
  void assign(const std::vector<LaneState>& lanes, std::size_t ps_count);
  /// Sync mode: passes over the batches before step `count`.
  void skip_to(std::uint64_t count);

  /// Null in async mode once all lanes have ended. In sync mode an ended lane gives empty batches.
  Work* current();
  Work* next();
  Work* peek(std::size_t index) { return index < ready_ ? works_[index].get() : nullptr; }
  void pop();

  /// Those with batches that are not yet applied.
  std::size_t open_lanes() const;

 private:
  struct Source {
    LaneState state;
    LaneReader* reader;
    bool ended = false;
  };

  bool read(Work& work);
  Work* at(std::size_t index);

  const Model& model_;
  const TrainingData& data_;
  Batching batching_;
  ThreadTeam& team_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>, LaneReader> readers_;
  std::vector<Source> sources_;
  std::size_t turn_ = 0;
  std::array<std::unique_ptr<Work>, 2> works_;
  std::size_t ready_ = 0;
  bool planning_ = true;
};

}  // namespace troupe
