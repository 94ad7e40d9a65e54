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
///
/// A chief, or a process that is alone, settles the Recipe as its parts are asked for: from the
/// newest checkpoint, or else from the data. Any other task is given the chief's.
class Workspace {
 public:
  Workspace(Job job, Files& files, Log log);

  const Job& job() const { return job_; }
  Files& files() const { return files_; }
  const CheckpointStore& checkpoints() const { return checkpoints_; }

  /// For a chief of several processes, before anything else: keeps the list of files in model_dir
  /// for a successor, or if it `takes_over` a running job, uses the list that it finds there.
  void share_file_list(bool takes_over);

  /// The model to train.
  const Model& model();
  const TrainingInput& input();
  /// How the data differs from the newest checkpoint's, in words; empty if it does not.
  std::string data_change();
  /// The Recipe as JSON.
  std::string recipe();
  /// Takes the chief's Recipe, and returns its model.
  const Model& adopt(const std::string& recipe);

  /// Does what it can of loading the training data before the encoding is known.
  void preload();
  const TrainingData& training_data();
  Batching batching();
  /// In words, all that decides which rows a lane's position stands for.
  Signature batching_signature();
  /// Whether held-out rows choose the weights that the job ends with.
  bool keeps_best_weights();

  /// For a simulation: takes the model and the training data from a workspace that outlives this
  /// one. A `sample` is the first rows alone, held in memory.
  void borrow_data(Workspace& lender, bool sample);

  /// The summaries of an eval set, for the one evaluation that runs at a time.
  EventWriter& evaluation_events(const std::string& set, double time);

  /// Null if the job has none.
  const WarmStart* warm_start();

  /// The model that a checkpoint holds. Throws an InputError that names the difference if the job
  /// does not fit it.
  std::shared_ptr<const Model> model_of(const Checkpoint& checkpoint);
  /// Fills a shard of the model to train, whose vocabularies may have grown since the checkpoint.
  void load(const Checkpoint& checkpoint, Shard& shard) const;

  /// Whether the newest checkpoint is the end of this very job. It looks whole, but is not read.
  bool has_ended() const;

 private:
  const std::optional<Manifest>& newest_manifest();
  const FileList& file_list();
  void resume_input();
  void make_model(Encoding encoding, const std::string& default_optimizers);
  Encoding infer();
  const VariableSource* warm_source();
  void require_same(const Signature& now, const Signature& stored, const std::string& folder) const;

  Job job_;
  Files& files_;
  Log log_;
  CheckpointStore checkpoints_;
  std::recursive_mutex mutex_;

  // The newest checkpoint as this process first found it.
  bool has_looked_ = false;
  std::optional<Manifest> manifest_;
  std::shared_ptr<const Model> resumed_model_;

  bool shares_file_list_ = false;
  bool takes_over_ = false;
  std::optional<FileList> file_list_;
  std::optional<Arrays> arrays_;
  std::shared_ptr<const Model> model_;
  std::optional<TrainingInput> input_;
  std::optional<std::string> data_change_;  // Set once the data has been compared.
  std::uint64_t recipe_fingerprint_ = 0;
  std::shared_ptr<const TrainingData> training_data_;

  std::mutex stored_mutex_;
  std::shared_ptr<const Model> stored_model_;  // The last that `model_of` gave,
  std::uint64_t stored_fingerprint_ = 0;       // and of what it was made from.

  mutable std::mutex ending_mutex_;
  mutable std::optional<std::uint64_t> first_seen_step_;

  std::map<std::string, EventWriter> evaluation_events_;
  std::unique_ptr<VariableSource> warm_source_;
  std::unique_ptr<WarmStart> warm_start_;
};

}  // namespace troupe
