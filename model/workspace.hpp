#pragma once

#include <mutex>

#include "model/checkpoint/checkpoint.hpp"
#include "model/graph/model.hpp"
#include "model/input/lane_reader.hpp"
#include "model/results/events.hpp"
#include "model/warm_start/warm_start.hpp"

namespace troupe {

/// What the actors of one process derive from a job, each part made once and then shared.
/// Thread-safe.
class Workspace {
 public:
  Workspace(Job job, Files& files, Log log);

  const Job& job() const { return job_; }
  Files& files() const { return files_; }
  const CheckpointStore& checkpoints() const { return checkpoints_; }

  /// The first of these calls decides the encoding: that of the newest checkpoint, which must fit
  /// the job; else the one cached in model_dir for this job and data; else one inferred now.
  const Model& model();
  /// The same with a given encoding, such as the chief's.
  const Model& model(const std::string& encoding);

  /// Does what it can of loading the training data before the encoding is known.
  void preload();
  const Dataset& training_data();
  Batching batching();
  /// In words, all that decides which rows a lane's position stands for.
  Signature batching_signature() const;

  /// For a simulation: takes the encoding and the training data from a workspace that outlives this
  /// one. A `sample` is the first rows alone, held in memory.
  void borrow_data(Workspace& lender, bool sample);

  /// The summaries of an eval set, for the one evaluation that runs at a time.
  EventWriter& evaluation_events(const std::string& set, double time);

  /// Null if the job has none.
  const WarmStart* warm_start();

  /// Throws an InputError that names the difference if a checkpoint does not fit the model.
  void require_fit(const Checkpoint& checkpoint);

  /// Whether the newest checkpoint is the end of this very job. It looks whole, but is not read.
  bool has_ended() const;

 private:
  Encoding find_encoding();
  Encoding infer();
  const VariableSource* warm_source();
  void require_same(const Signature& now, const Signature& stored, const std::string& folder) const;

  Job job_;
  Files& files_;
  Log log_;
  CheckpointStore checkpoints_;
  std::recursive_mutex mutex_;
  std::optional<Arrays> arrays_;
  std::unique_ptr<Model> model_;
  std::shared_ptr<const Dataset> training_data_;
  std::map<std::string, EventWriter> evaluation_events_;
  std::unique_ptr<VariableSource> warm_source_;
  std::unique_ptr<WarmStart> warm_start_;
};

}  // namespace troupe
