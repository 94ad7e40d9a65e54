#pragma once

#include "actors/chief/job_status.hpp"
#include "actors/runtime/actor.hpp"

namespace troupe {

/// How often members and the chief show that they are alive.
constexpr Duration heartbeat_period = std::chrono::milliseconds(250);

/// Says for whom a task is waiting: once the wait is no longer a usual one, and then now and again.
class WaitNotice {
 public:
  /// `what` is empty when nothing is awaited. Returns whether to log it now.
  bool update(TimePoint now, const std::string& what);
  Duration waited(TimePoint now) const { return since_ ? now - *since_ : Duration(); }
  bool was_logged() const { return logged_; }

 private:
  std::optional<TimePoint> since_;
  TimePoint due_;
  bool logged_ = false;
};

std::string gave_up_on(const std::string& what, Duration timeout);

/// Keeps a worker, a ps or a custom actor in the job. It joins the chief, and joins again whenever
/// contact is lost; passes messages between the two; and ends the task. It never computes, so a
/// long step cannot pass for death.
class Agent final : public Actor {
 public:
  Agent(Host& host, const Address& member);

  void start() override;
  void receive(const Address& from, const Message& message) override;
  void on_loss(const Address& peer, const Fault& fault) override;
  void on_interrupt(int exit_code) override;
  void fail(int exit_code, const std::string& reason) override;

 private:
  void tick();
  void join();
  void lose_contact(const std::string& reason);
  void wait_for(const std::string& what);
  void look_at_model_dir();
  void from_chief(const Message& message);
  void finish(int exit_code, const std::string& reason);

  Address member_;
  Address chief_;
  std::optional<FailureWatch> watch_;
  std::string chief_address_;
  std::uint64_t session_ = 0;
  bool joined_ = false;
  bool asked_ = false;
  bool finished_ = false;
  TimePoint last_heard_;
  TimePoint next_look_;
  Duration retry_delay_{};
  std::string last_error_ = "no answer yet";
  WaitNotice waiting_;
  std::optional<int> interruption_;
  std::optional<std::pair<int, std::string>> failure_;
};

}  // namespace troupe
