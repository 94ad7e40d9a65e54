#pragma once

#include <algorithm>

#include "actors/runtime/platform.hpp"
#include "schema/convert.hpp"

namespace troupe {

/// What a worker has done since it last told the chief, and where the time went.
class Timesheet {
 public:
  enum class Activity : std::uint8_t { input, step, others };

  /// Charges the time since the last call to the activity named then.
  void switch_to(Activity next, TimePoint now) {
    if (since_ != TimePoint())
      spent_[static_cast<std::size_t>(activity_)] += to_seconds(now - since_);
    activity_ = next;
    since_ = now;
  }
  Activity activity() const { return activity_; }

  void add_batch(double computing, double held, double loss, std::uint64_t step) {
    ++batches_;
    computing_ += computing;
    held_ += held;
    last_loss_ = loss;
    last_step_ = step;
  }
  void keep_loss() { losses_.emplace_back(last_step_, last_loss_); }
  void add_summaries(std::string_view bytes) { summaries_ += bytes; }
  std::uint64_t batches() const { return batches_; }
  /// Without the time that it was kept waiting for credit.
  double working_seconds() const { return spent_[0] + spent_[1]; }

  /// Writes it all out, and starts afresh.
  void hand_in(wire::Progress::Builder progress) {
    // What a step's time leaves unexplained went to the ps and the network. Input that was read
    // while a GPU computed cost no time of its own.
    const double waiting = std::max(0.0, spent_[1] - computing_);
    const double held = std::min(held_, waiting);
    progress.setInputSeconds(std::min(spent_[0], std::max(0.0, working_seconds() - computing_)));
    progress.setComputeSeconds(computing_);
    progress.setPsSeconds(waiting - held);
    progress.setOthersSeconds(spent_[2] + held);
    progress.setBatches(batches_);
    progress.setLastLoss(last_loss_);
    progress.setGlobalStep(last_step_);
    progress.setSummaries(data_of(summaries_));
    auto list = progress.initLosses(static_cast<unsigned>(losses_.size()));
    for (unsigned i = 0; i < list.size(); ++i) {
      list[i].setStep(losses_[i].first);
      list[i].setValue(losses_[i].second);
    }
    spent_ = {};
    computing_ = held_ = 0;
    batches_ = 0;
    losses_.clear();
    summaries_.clear();
  }

 private:
  Activity activity_ = Activity::others;
  TimePoint since_;
  std::array<double, 3> spent_{};
  double computing_ = 0;
  double held_ = 0;
  std::uint64_t batches_ = 0;
  double last_loss_ = 0;
  std::uint64_t last_step_ = 0;
  std::vector<std::pair<std::uint64_t, double>> losses_;
  std::string summaries_;
};

}  // namespace troupe
