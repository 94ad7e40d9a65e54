#pragma once

#include "model/features/input_layer.hpp"
#include "model/graph/engine.hpp"
#include "model/workspace.hpp"

namespace troupe {

inline std::span<const float> row_of(const Matrix& matrix, int row) {
  return {matrix.row(row), static_cast<std::size_t>(matrix.cols)};
}

/// A model with its weights, whole, for evaluation, prediction and export.
class TrainedModel {
 public:
  /// From the newest sound checkpoint, or while there is none from the job's warm start. A job that
  /// has ended with its best weights gives those.
  static std::unique_ptr<TrainedModel> load(Workspace& workspace, int threads, const Log& log);
  TrainedModel(Workspace& workspace, int threads, const Checkpoint* checkpoint);

  const Model& model() const { return model_; }
  /// Of its weights.
  std::uint64_t step() const { return step_; }
  /// Of the checkpoint that it stands for, which is later if those are the best weights.
  std::uint64_t saved_step() const { return saved_step_; }
  /// The checkpoint's folder.
  const std::string& origin() const { return origin_; }

  /// Runs the layers on the first card that --devices names, if any, rather than on the CPU.
  void use_devices(const std::string& option);

  /// Visits the rows in file order, in batches with each head's logits, until `visit` returns
  /// false. Returns whether it got through.
  using Visit = FunctionRef<bool(const Batch&, std::span<const Matrix> logits)>;
  bool run(const Examples& examples, Visit visit);

  /// Hashes and ids have no vocabulary to be missing from, so of a sample of the examples this
  /// counts as unseen those whose table row was never trained.
  void count_untrained(const Examples& examples, const Encoder& encoder, Tally& tally);

  /// The rows of a growing table's variable, in order; nothing for any other variable.
  std::optional<std::vector<std::uint64_t>> row_ids(std::size_t variable);
  /// Visits a variable's values in order, a piece at a time.
  void read(std::size_t variable, FunctionRef<void(std::span<const float>)> visit);
  std::map<std::string, std::vector<float>> read_all();

 private:
  void start_engine();
  std::span<const Matrix> infer();

  std::shared_ptr<const Model> stored_model_;  // Null for a warm start.
  const Model& model_;
  std::uint64_t step_ = 0;
  std::uint64_t saved_step_ = 0;
  std::string origin_;
  BufferPool pool_;
  ThreadTeam team_;
  Shard shard_;
  InputLayer input_;
  int batch_rows_ = 1;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Engine> engine_;
  std::vector<NodeId> sources_;
  std::vector<Buffer> held_;
  std::vector<Matrix> logits_;
};

}  // namespace troupe
