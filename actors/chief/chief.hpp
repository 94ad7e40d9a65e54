#pragma once

#include "actors/agent.hpp"
#include "actors/chief/audience.hpp"
#include "actors/chief/training.hpp"

namespace troupe {

/// Owns a job: who belongs to it, its start and its end. Training does the part in between.
class Chief final : public Actor {
 public:
  explicit Chief(Host& host);

  void start() override;
  void receive(const Address& from, const Message& message) override;
  void on_loss(const Address& peer, const Fault& fault) override;
  void on_interrupt(int exit_code) override;
  void fail(int exit_code, const std::string& reason) override;

 private:
  enum class Stage : std::uint8_t {
    locking,
    preparing,
    training,
    evaluating,
    settling,
    leaving,
    gone
  };

  void tick();
  void try_lock();
  void begin();
  void watch_the_wait();

  void admit(const Address& agent, wire::Join::Reader join);
  void from_member(const Address& agent, Member& member, const Message& message);
  void lose(const Address& agent, const std::string& reason);
  void let_go(const Address& agent);
  void dismiss(const Address& agent, int exit_code, const std::string& reason);

  void log_ending(const Manifest& last);
  void on_saved(const Manifest& manifest);
  void from_evaluator(wire::Message::Reader message);
  void end(const Manifest& last);
  void leave(int exit_code, const std::string& state, const std::string& reason);
  void go_if_done();

  const Job& job_;
  Address evaluator_;
  Roster roster_;
  Journal journal_;
  Audience audience_;
  Stage stage_ = Stage::locking;
  FileLock lock_;
  TimePoint stage_began_;
  std::uint64_t ticks_ = 0;
  Preparation preparation_;
  std::optional<Training> training_;
  bool has_trained_ = false;
  bool has_ended_ = false;
  bool is_evaluating_ = false;
  std::string waiting_for_;
  WaitNotice waiting_;
};

}  // namespace troupe
