#include "actors/net/loop.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <random>
#include <utility>

#include "model/error.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr Duration most_time_without_sockets = 1ms;
/// Waking a sleeping thread takes about this long, so a loop whose last wait was short waits awake.
constexpr Duration spin_time = 60us;

struct IgnoreErrors final : kj::TaskSet::ErrorHandler {
  void taskFailed(kj::Exception&& /*error*/) override {}
};

}  // namespace

Loop::Loop(const std::string& name) : doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (doorbell_.get() < 0)
    throw Failure("cannot start a thread: {}", std::generic_category().message(errno));
  const std::lock_guard lock(mutex_);
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(),
                     name.substr(name.size() - std::min<std::size_t>(name.size(), 15)).c_str());
}

void Loop::post(std::function<void()> work) {
  std::unique_lock lock(mutex_);
  if (has_ended_) return lock.unlock();
  queue_.push_back(std::move(work));
  has_work_ = true;
  const bool asleep = std::exchange(sleeping_, false);
  const bool from_within = std::this_thread::get_id() == thread_.get_id();
  lock.unlock();
  if (asleep) from_within ? wake_->fulfill() : void(eventfd_write(doorbell_, 1));
}

kj::Promise<void> Loop::delay(Duration duration) {
  // The timer's own `now` is that of the last poll, which a long computation leaves far behind.
  return io_->provider->getTimer().atTime(kj::systemPreciseMonotonicClock().now() +
                                          duration.count() * kj::NANOSECONDS);
}

void Loop::post_after(Duration duration, std::function<void()> work) {
  post([this, duration, due = std::move(work)]() mutable {
    detach(delay(duration).then(
        [this, now_due = std::move(due)]() mutable { post(std::move(now_due)); }));
  });
}

void Loop::stop() {
  std::unique_lock lock(mutex_);
  if (stopping_.exchange(true)) return;
  lock.unlock();
  eventfd_write(doorbell_, 1);
  thread_.join();
}

kj::Promise<void> Loop::watch(kj::AsyncInputStream& doorbell) {
  return doorbell.read(&rings_, sizeof rings_).then([this, &doorbell] {
    if (wake_.get() != nullptr) wake_->fulfill();
    return watch(doorbell);
  });
}

bool Loop::run_one() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return false;
  const std::function<void()> work = std::move(queue_.front());
  queue_.pop_front();
  has_work_ = !queue_.empty();
  lock.unlock();
  work();
  return true;
}

void Loop::await_work() {
  const TimePoint began = std::chrono::steady_clock::now();
  while (last_wait_ < 2 * spin_time && !has_work_ &&
         std::chrono::steady_clock::now() - began < spin_time) {
    std::this_thread::yield();
    if (attachment_) io_->waitScope.poll();
  }
  if (!has_work_) sleep();
  last_wait_ = std::chrono::steady_clock::now() - began;
}

void Loop::sleep() {
  auto wake = kj::newPromiseAndFulfiller<void>();
  {
    const std::lock_guard lock(mutex_);
    if (!queue_.empty() || stopping_) return;
    wake_ = kj::mv(wake.fulfiller);
    sleeping_ = true;
  }
  wake.promise.wait(io_->waitScope);
  const std::lock_guard lock(mutex_);
  sleeping_ = false;
  wake_ = nullptr;
}

void Loop::drop_work() {
  std::unique_lock lock(mutex_);
  has_ended_ = true;
  const auto dropped = std::exchange(queue_, {});
  lock.unlock();
}

void Loop::run() {
  kj::AsyncIoContext context = kj::setupAsyncIo();
  io_ = &context;
  auto doorbell = context.lowLevelProvider->wrapInputFd(
      doorbell_.get(), kj::LowLevelAsyncIoProvider::ALREADY_NONBLOCK);
  IgnoreErrors ignore;
  {
    kj::TaskSet tasks(ignore);
    detached_ = &tasks;
    detach(watch(*doorbell));
    for (TimePoint served = std::chrono::steady_clock::now(); !stopping_;) {
      if (!run_one()) {
        await_work();
        sockets_due_ = false;
      } else if (has_work_ && (sockets_due_ || std::chrono::steady_clock::now() - served >
                                                   most_time_without_sockets)) {
        context.waitScope.poll();
        sockets_due_ = false;
        served = std::chrono::steady_clock::now();
      }
    }
    drop_work();
    attachment_.reset();
  }
}

std::uint64_t RealPlatform::random() {
  std::random_device source;
  return std::uint64_t{source()} << 32U | source();
}

Loop& RealPlatform::executor(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return loops_.try_emplace(name, name).first->second;
}

void RealPlatform::offload(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  offloads_.push_back(std::move(work));
  // An actor has only a few under way at once, and none may wait behind another.
  if (offloads_.size() > idle_threads_) offload_threads_.emplace_back([this] { serve_offloads(); });
  offloaded_.notify_one();
}

void RealPlatform::serve_offloads() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_threads_;
    offloaded_.wait(lock, [this] { return stopping_ || !offloads_.empty(); });
    --idle_threads_;
    if (stopping_) return;
    std::function<void()> work = std::move(offloads_.front());
    offloads_.pop_front();
    lock.unlock();
    work();
    work = nullptr;
    lock.lock();
  }
}

void RealPlatform::stop() {
  std::unique_lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  offloaded_.notify_all();
  // A loop that is still running may make another.
  for (std::size_t stopped = 0; stopped < loops_.size();) {
    std::vector<Loop*> loops;
    loops.reserve(loops_.size());
    for (auto& entry : loops_) loops.push_back(&entry.second);
    stopped = loops.size();
    lock.unlock();
    for (Loop* loop : loops) loop->stop();
    lock.lock();
  }
  lock.unlock();
  for (std::thread& thread : offload_threads_) thread.join();
  offloads_.clear();
}

}  // namespace troupe
