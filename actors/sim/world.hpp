#pragma once

#include <deque>
#include <map>

#include "actors/sim/costs.hpp"
#include "actors/sim/trace.hpp"

namespace troupe {

class Life;

/// Virtual time, and all that is due in it. Everything runs on the caller's thread.
class World {
 public:
  World(std::uint64_t seed, const Costs& its_costs, Trace& its_trace)
      : costs(its_costs), trace(its_trace), seed_(seed), free_cores_(its_costs.shared_cores) {}

  /// Within a handler, it moves on with the handler's work.
  TimePoint now() const;
  /// When the running handler began. Other processes have got no further than that.
  TimePoint common_time() const { return now_; }
  std::uint64_t random();
  /// In [0, 1).
  double chance();
  /// The process whose handler is running, if any.
  Life* running() const { return running_; }

  void at(TimePoint time, std::function<void()> action);
  /// Does the next thing that is due, and returns false if there is none.
  bool step();
  /// Drops all that is due.
  void clear() { due_.clear(); }

  const Costs& costs;
  Trace& trace;
  Efforts efforts{};  ///< In all, so far.
  bool skips_arithmetic = false;

 private:
  friend class Life;

  struct Due {
    TimePoint time;
    std::uint64_t order;
    std::function<void()> action;

    bool operator<(const Due& other) const {
      return std::tie(other.time, other.order) < std::tie(time, order);
    }
  };

  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
  TimePoint now_{std::chrono::hours(1)};
  std::uint64_t orders_ = 0;
  std::vector<Due> due_;
  Life* running_ = nullptr;
  TimePoint really_began_;
  Duration spent_{};
  int free_cores_;
  std::deque<std::function<void()>> await_core_;
};

/// One run of one task's process, from its start to its death.
class Life final : public Platform {
 public:
  Life(World& world, std::string name) : world_(world), name_(std::move(name)) {}

  TimePoint now() override { return world_.now(); }
  double unix_time() override;
  std::uint64_t random() override { return world_.random(); }
  Executor& executor(const std::string& name) override;
  void offload(std::function<void()> work) override;
  void account(Effort kind, double amount) override;
  bool skips_arithmetic() const override { return world_.skips_arithmetic; }

  /// Takes time in the running handler.
  void spend(double seconds) { world_.spent_ += from_seconds(seconds); }
  bool is_alive() const { return is_alive_; }
  /// Nothing more of it runs.
  void die();

  TimePoint frozen_until;
  double slowness = 1;

 private:
  class Thread final : public Executor {
   public:
    Thread(Life& life, std::string name) : life_(life), name_(std::move(name)) {}
    void post(std::function<void()> work) override { post_after({}, std::move(work)); }
    void post_after(Duration delay, std::function<void()> work) override;

   private:
    friend class Life;
    void run();

    Life& life_;
    std::string name_;
    std::deque<std::function<void()>> queue_;
    bool is_busy_ = false;
  };

  World& world_;
  std::string name_;
  bool is_alive_ = true;
  std::map<std::string, Thread> threads_;
  const Thread* running_ = nullptr;
};

}  // namespace troupe
