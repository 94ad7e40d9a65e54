#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace troupe {

/// Watches a job from its chief, and may end it. Its calls must return quickly.
class Hook {
 public:
  virtual ~Hook() = default;

  /// For step 1 and each multiple of `train.summary_steps`, while training goes on. Steps that are
  /// redone after a fault come again.
  virtual void on_step(std::uint64_t /*step*/, double /*loss*/) {}
  virtual void on_checkpoint(std::uint64_t /*step*/, const std::string& /*folder*/) {}
  /// `set` is empty for `data.eval`.
  virtual void on_evaluation(std::uint64_t /*step*/, const std::string& /*set*/,
                             const std::map<std::string, double>& /*metrics*/) {}

  /// Ends the whole job cleanly, with a last checkpoint and evaluation. Troupe sets it before any
  /// of the calls above.
  std::function<void(const std::string& reason)> stop_job;
};

}  // namespace troupe
