#pragma once

// What a process is handed in place of globals: its clock, its threads and its link. The real ones
// are in actors/net, the simulated ones in actors/sim.

#include <chrono>
#include <functional>
#include <string>

#include "schema/address.hpp"
#include "schema/message.hpp"

namespace troupe {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
inline Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// One thread's queue of work. Any thread may post to it.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual void post(std::function<void()> work) = 0;
  virtual void post_after(Duration delay, std::function<void()> work) = 0;
};

/// Work whose time a simulator must account for.
enum class Effort : std::uint8_t { input_rows, flops, updated_floats, table_rows };

class Platform {
 public:
  virtual ~Platform() = default;

  virtual TimePoint now() = 0;
  virtual double unix_time() = 0;
  virtual std::uint64_t random() = 0;

  /// Made on first use; it lives as long as the platform.
  virtual Executor& executor(const std::string& name) = 0;
  /// Runs work that may block, such as file access, where it holds up no actor.
  virtual void offload(std::function<void()> work) = 0;

  /// Real work takes its own time; a simulated clock moves on by this.
  virtual void account(Effort /*kind*/, double /*amount*/) {}
  /// True if only the time of arithmetic matters, so that it may be left out.
  virtual bool skips_arithmetic() const { return false; }
};

/// Why a connection failed or ended.
struct Fault {
  std::string reason;
  bool is_refusal = false;  ///< The peer is there and belongs to another job: trying again is vain.
};

/// Where a link delivers. Thread-safe.
class Inbox {
 public:
  virtual ~Inbox() = default;
  virtual void deliver(const Address& from, const Address& to, Message message) = 0;
  virtual void report_loss(const Address& peer, const Address& local, Fault fault) = 0;
  /// Null if there is no such actor here.
  virtual Executor* executor_of(const Address& local) = 0;
};

/// Carries messages between processes, over one connection for each pair of actors. Messages arrive
/// in order until the connection is lost, and then both actors are told.
class Link {
 public:
  virtual ~Link() = default;

  virtual void open(Inbox& inbox) = 0;
  /// Thread-safe.
  virtual void introduce(const TaskId& task, const std::string& address) = 0;

  // Call these on the executor of `from`.
  /// With no connection, it makes one if it may `dial`, and otherwise drops the message.
  virtual void send(const Address& from, const Address& to, Message message, bool dial) = 0;
  /// Only the peer is told.
  virtual void disconnect(const Address& from, const Address& to) = 0;
};

}  // namespace troupe
