#include "actors/sim/world.hpp"

#include <algorithm>
#include <utility>

#include "kernels/random.hpp"

namespace troupe {

TimePoint World::now() const {
  const bool is_timed = running_ != nullptr && costs.uses_stopwatch;
  return now_ + spent_ + (is_timed ? std::chrono::steady_clock::now() - really_began_ : Duration());
}

std::uint64_t World::random() { return random_bits(seed_, draws_++); }

double World::chance() { return random_unit(seed_, draws_++); }

void World::at(TimePoint time, std::function<void()> action) {
  due_.push_back({std::max(time, now_), orders_++, std::move(action)});
  std::push_heap(due_.begin(), due_.end());
}

bool World::step() {
  if (due_.empty()) return false;
  std::pop_heap(due_.begin(), due_.end());
  const Due next = std::move(due_.back());
  due_.pop_back();
  now_ = next.time;
  next.action();
  return true;
}

double Life::unix_time() {
  constexpr double epoch = 1.7e9;
  return epoch + to_seconds(now().time_since_epoch());
}

Executor& Life::executor(const std::string& name) {
  return threads_.try_emplace(name, *this, name).first->second;
}

void Life::offload(std::function<void()> work) {
  executor("files").post_after(from_seconds(world_.costs.disk_seconds * 2 * world_.chance()),
                               std::move(work));
}

void Life::account(Effort kind, double amount) {
  static constexpr std::array names{"input", "compute", "update", "table rows"};
  world_.efforts[kind] += amount;
  if (world_.costs.uses_stopwatch) return;
  // Real steps vary, and tasks that were all in step would never queue for a ps.
  const double seconds =
      amount * world_.costs.seconds_per[kind] * slowness * (0.9 + 0.2 * world_.chance());
  world_.trace.span(name_, running_->name_, names.at(static_cast<std::size_t>(kind)), now(),
                    from_seconds(seconds));
  spend(seconds);
}

void Life::die() {
  is_alive_ = false;
  for (auto& entry : threads_) entry.second.queue_.clear();
}

void Life::Thread::post_after(Duration delay, std::function<void()> work) {
  life_.world_.at(life_.now() + delay, [this, due = std::move(work)]() mutable {
    if (!life_.is_alive_) return;
    queue_.push_back(std::move(due));
    if (!std::exchange(is_busy_, true)) run();
  });
}

void Life::Thread::run() {
  World& world = life_.world_;
  const bool shares_cores = world.costs.shared_cores > 0;
  while (true) {
    if (queue_.empty()) return void(is_busy_ = false);
    if (world.now_ < life_.frozen_until) return world.at(life_.frozen_until, [this] { run(); });
    if (shares_cores && world.free_cores_ == 0)
      return world.await_core_.push_back([this] { run(); });
    const std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    world.running_ = &life_;
    life_.running_ = this;
    if (world.costs.uses_stopwatch) world.really_began_ = std::chrono::steady_clock::now();
    work();
    const TimePoint end = world.now();
    world.running_ = nullptr;
    world.spent_ = {};
    if (end == world.now_) continue;
    --world.free_cores_;
    return world.at(end, [this, &world] {
      ++world.free_cores_;
      run();
      while (world.free_cores_ > 0 && !world.await_core_.empty()) {
        const auto waiter = std::move(world.await_core_.front());
        world.await_core_.pop_front();
        waiter();
      }
    });
  }
}

}  // namespace troupe
