#pragma once

#include <csignal>
#include <functional>
#include <thread>

namespace troupe {

/// While it lives, SIGTERM and SIGINT call `on_stop` with an exit code, on a thread of its own. A
/// second Ctrl-C ends the process at once. A process has one at a time.
class StopSignals {
 public:
  explicit StopSignals(std::function<void(int exit_code)> on_stop);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

 private:
  struct sigaction old_terminate_ {};
  struct sigaction old_interrupt_ {};
  std::thread thread_;
};

}  // namespace troupe
