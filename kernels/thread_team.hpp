#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "kernels/function_ref.hpp"

namespace troupe {

/// The cores that this process may use: its affinity mask, capped by its container's CPU quota.
int available_cores();

/// Runs the pieces of one operation on the calling thread and its helpers. The caller never waits
/// for a helper that has not begun a piece, so a machine with more threads than cores stays fast.
/// A second thread that calls `run` meanwhile works alone.
class ThreadTeam {
 public:
  explicit ThreadTeam(int size) : size_(size) {}
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  int size() const { return size_; }

  /// Calls `piece` for 0 to count - 1, with denormal floats flushed to zero. It must not throw.
  void run(int count, FunctionRef<void(int)> piece);

  /// Cuts [0, count) into ranges of at least `grain`, and calls `range(begin, end)` for each.
  void run_ranges(std::size_t count, std::size_t grain,
                  FunctionRef<void(std::size_t, std::size_t)> range);

 private:
  void help(int member);
  void claim_pieces(int member);

  /// The pieces that a member tries first. Keeping them the same keeps its cache warm.
  struct alignas(64) Share {
    std::atomic<std::uint64_t> next_and_end{0};
  };

  int size_;
  std::atomic<bool> busy_{false};
  std::vector<std::thread> helpers_;  // Started on first use: many teams never need them.
  std::vector<Share> shares_;
  const FunctionRef<void(int)>* piece_ = nullptr;
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<int> round_{0};
  std::atomic<bool> stopping_{false};
};

}  // namespace troupe
