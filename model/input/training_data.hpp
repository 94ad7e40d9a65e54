#pragma once

#include <mutex>

#include "model/input/dataset.hpp"
#include "model/input/training_input.hpp"

namespace troupe {

/// The rows that a job trains on, and those that it holds out: kept in memory, or streamed.
/// Thread-safe.
class TrainingData {
 public:
  /// The job and the encoding must outlive it. `loaded` spares loading arrays that are at hand.
  TrainingData(const Job& job, const Encoding& encoding, TrainingInput input, const Log& log,
               std::optional<Arrays> loaded = std::nullopt);

  const TrainingInput& input() const { return input_; }
  const Dataset& dataset() const { return dataset_; }
  bool is_resident() const { return input_.in_memory; }
  /// That an epoch trains on: exact if they are resident, else an estimate, and never 0.
  std::uint64_t rows() const;
  /// Nothing for file order.
  std::optional<std::uint64_t> shuffle_seed() const { return shuffle_seed_; }

  /// The rows to train on, if they are resident.
  std::shared_ptr<const Examples> resident() const;
  /// Of the blocks that those came from.
  std::uint64_t resident_checksum() const;
  /// The rows to train on in a block, if they are streamed.
  Examples decode(const Block& block) const;
  /// Adds streamed rows to the tally, and throws an InputError if too many were bad.
  void note(const Tally& tally) const;

  /// Visits the held-out rows. For streamed data the first call reads all of it.
  void each_held_out_part(Dataset::Visit visit) const;

  /// The lines of a data report on what this process has read, and on files that have changed.
  std::vector<std::string> report() const;

  /// For a simulation: makes the first rows of another's stand for all, held in memory.
  void keep_only_first_rows_of(const TrainingData& whole);

 private:
  void load() const;
  Examples read_all() const;
  bool is_held_out(const Block& block, std::uint64_t offset) const;

  TrainingInput input_;
  Dataset dataset_;
  std::vector<std::string> patterns_;
  std::shared_ptr<const ArraySource> arrays_;
  std::optional<std::uint64_t> shuffle_seed_;
  std::uint64_t split_seed_;
  std::ptrdiff_t measurements_;  // The columns of numbers.

  mutable std::mutex loading_;
  mutable std::optional<Arrays> loaded_;
  mutable std::shared_ptr<const Examples> resident_;
  mutable std::shared_ptr<const Examples> held_out_;
  mutable std::uint64_t checksum_ = 0;

  mutable std::mutex counting_;
  mutable Tally tally_;
};

/// Sums of these tell whether blocks hold what they held.
std::uint64_t checksum_of(const Block& block);

}  // namespace troupe
