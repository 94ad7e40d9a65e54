#pragma once

#include <kj/async-io.h>
#include <kj/io.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "actors/runtime/platform.hpp"

namespace troupe {

/// A thread that runs actors and serves their sockets, so that a message goes from the socket to
/// its handler and the answer back with no hand-off.
class Loop final : public Executor {
 public:
  explicit Loop(const std::string& name);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() noexcept override { stop(); }

  void post(std::function<void()> work) override;
  void post_after(Duration duration, std::function<void()> work) override;

  /// Ends the thread and drops the work that is left. Later posts are dropped too.
  void stop();

  // The rest is for the loop's own thread.
  kj::AsyncIoContext& io() { return *io_; }
  kj::Promise<void> delay(Duration duration);
  /// Keeps a promise going for as long as the loop runs. Its failure is ignored.
  void detach(kj::Promise<void> promise) { detached_->add(kj::mv(promise)); }
  /// Has the sockets served before the next piece of work, which may take long.
  void serve_sockets_soon() { sockets_due_ = true; }
  /// State that is destroyed on this thread, before its event loop.
  std::shared_ptr<void>& attachment() { return attachment_; }

 private:
  void run();
  bool run_one();
  void await_work();
  void sleep();
  /// Work may hold promises, which must die on this thread and outside their own callbacks.
  void drop_work();
  kj::Promise<void> watch(kj::AsyncInputStream& doorbell);

  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
  std::atomic<bool> has_work_{false};
  std::atomic<bool> stopping_{false};
  bool sleeping_ = false;
  bool has_ended_ = false;
  kj::AutoCloseFd doorbell_;

  kj::AsyncIoContext* io_ = nullptr;
  kj::TaskSet* detached_ = nullptr;
  kj::Own<kj::PromiseFulfiller<void>> wake_;
  std::uint64_t rings_ = 0;
  bool sockets_due_ = false;
  Duration last_wait_{};
  std::shared_ptr<void> attachment_;
  std::thread thread_;
};

/// The machine's own clock and threads.
class RealPlatform final : public Platform {
 public:
  RealPlatform() = default;
  RealPlatform(const RealPlatform&) = delete;
  RealPlatform& operator=(const RealPlatform&) = delete;
  ~RealPlatform() override { stop(); }

  TimePoint now() override { return std::chrono::steady_clock::now(); }
  double unix_time() override {
    return to_seconds(std::chrono::system_clock::now().time_since_epoch());
  }
  std::uint64_t random() override;
  Loop& executor(const std::string& name) override;
  void offload(std::function<void()> work) override;

  /// Waits for the work under way, and runs no more. Call it before destroying any actor.
  void stop();

 private:
  void serve_offloads();

  std::mutex mutex_;
  std::map<std::string, Loop> loops_;
  bool stopping_ = false;
  std::condition_variable offloaded_;
  std::deque<std::function<void()>> offloads_;
  std::vector<std::thread> offload_threads_;
  std::size_t idle_threads_ = 0;
};

}  // namespace troupe
