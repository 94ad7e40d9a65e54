#include "actors/chief/validator.hpp"

#include "actors/runtime/host.hpp"
#include "model/results/evaluate.hpp"

namespace troupe {
namespace {

/// Nothing if the checkpoint is corrupt.
std::optional<double> loss_of_checkpoint(Workspace& workspace, std::uint64_t step, int threads,
                                         const Log& log) {
  const CheckpointStore& store = workspace.checkpoints();
  try {
    const Checkpoint checkpoint(workspace.files(), store.folder(step));
    TrainedModel trained(workspace, threads, &checkpoint);
    return held_out_loss(trained, workspace.training_data());
  } catch (const CorruptCheckpoint& fault) {
    log(fault.what());
    return std::nullopt;
  }
}

}  // namespace

void Validator::reset(const Validation& state, std::uint64_t steps_per_epoch) {
  state_ = state;
  steps_per_epoch_ = steps_per_epoch;
  ++resets_;
}

void Validator::score(std::uint64_t step) {
  is_busy_ = true;
  Workspace& workspace = chief_.host().workspace();
  const int given_threads = chief_.host().options().threads;
  const auto loss = std::make_shared<std::optional<double>>();
  chief_.offload(
      [&workspace, step, loss, given_threads, log = chief_.logger()] {
        const int threads = given_threads > 0 ? given_threads : available_cores();
        *loss = loss_of_checkpoint(workspace, step, threads, log);
      },
      [this, &workspace, step, loss, resets = resets_](const std::exception_ptr& error) {
        is_busy_ = false;
        if (error) std::rethrow_exception(error);
        if (resets != resets_) return done_(false);  // Training has gone back meanwhile.
        if (*loss) {
          state_.add(step, **loss);
        } else {
          workspace.checkpoints().set_aside_from(step, chief_.logger());
        }
        done_(!loss->has_value());
      });
}

}  // namespace troupe
