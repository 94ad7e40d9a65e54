#pragma once

#include "model/workspace.hpp"

namespace troupe {

/// Where training starts from when the ps are set up: a checkpoint, a warm start or nothing.
struct Origin {
  std::string checkpoint;  ///< A folder in model_dir; empty if there is none.
  std::uint64_t step = 0;
  std::vector<Lane> lanes;  ///< None if the input starts afresh.
  std::uint64_t earlier_examples = 0;
  Validation validation;
  std::string restart_reason;  ///< Why the input starts afresh although there is a checkpoint.

  /// From the newest checkpoint that is not among the `corrupt`, which has the fault of each by
  /// step. Throws an InputError if the job does not fit it.
  static Origin find(Workspace& workspace, const std::map<std::uint64_t, std::string>& corrupt,
                     const Log& log);
};

/// The end of another job that this one goes on from.
struct EarlierEnd {
  std::uint64_t step = 0;
  std::string changes;  ///< How the data or the settings differ, in words.
};

/// What the chief derives from the job and the data before anything trains.
struct Preparation {
  const Model* model = nullptr;
  std::string recipe;
  Manifest blank;  ///< All of a checkpoint's manifest that training does not change.
  bool is_resident = false;
  bool keeps_best_weights = false;
  std::uint64_t batches_per_epoch = 1;  ///< For streamed data, an estimate.
  std::uint64_t total_examples = 0;     ///< 0 if it is not known.
  std::optional<Manifest> ended;        ///< The job's last checkpoint, if it has ended already.
  std::optional<EarlierEnd> earlier_end;

  /// Throws an InputError for any fault that it can foresee.
  std::uint64_t steps_per_epoch(std::size_t replicas) const {
    return (batches_per_epoch + replicas - 1) / replicas;
  }

  static Preparation make(Workspace& workspace, const Log& log);
};

}  // namespace troupe
