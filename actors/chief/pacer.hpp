#pragma once

#include "actors/chief/dealer.hpp"
#include "kernels/function_ref.hpp"

namespace troupe {

/// Hands out credit for steps, a tenth of a second's worth at a time. That keeps the chief off the
/// steps' path, and yet training stops at exactly the step that it chooses.
class Pacer {
 public:
  /// Batches that are applied in part are on credit from the start.
  Pacer(bool sync, std::uint64_t step, const std::vector<Crew>& crews);

  /// The steps known to be applied, and those that may be.
  std::uint64_t step() const { return step_; }
  std::uint64_t promised() const { return promised_; }
  bool is_exhausted() const { return working_ == 0; }
  /// Whether nothing more can happen without credit.
  bool is_settled() const { return step_ == promised_; }
  /// Whether one crew has run out of data while another has lanes to spare.
  bool is_lopsided() const;

  void note(std::size_t crew, std::uint64_t steps, std::uint64_t wants, std::uint32_t open_lanes);

  /// Tops up those that are running low, up to `barrier`. `send` takes a crew and its credit in
  /// all.
  void grant(std::uint64_t barrier, FunctionRef<void(std::size_t, std::uint64_t)> send);

 private:
  struct Account {
    std::uint64_t steps = 0;
    std::uint64_t granted = 0;
    std::uint64_t sent = 0;
    std::uint64_t wants = 2;
    std::size_t open_lanes = 0;
  };

  bool sync_;
  std::uint64_t first_step_;
  std::uint64_t step_;
  std::uint64_t promised_;
  std::vector<Account> accounts_;
  std::size_t working_ = 0;
  std::set<std::size_t> hungry_;
};

}  // namespace troupe
