#pragma once

#include <map>
#include <shared_mutex>

#include "actors/custom/extensions.hpp"
#include "actors/runtime/mailbox.hpp"
#include "kernels/thread_team.hpp"

namespace troupe {

class Workspace;
struct JobStatus;

/// What the user chose for a process, beside the job.
struct HostOptions {
  Duration startup_timeout = std::chrono::minutes(10);
  int threads = 0;  ///< For each trainer and ps; 0 for a fair share of the cores.
  std::string devices;
  std::string address;      ///< Where others reach it.
  bool names_tasks = true;  ///< Whether a line of the log begins with its task.
  /// Called by the chief several times a second, and at the end.
  std::function<void(const JobStatus&)> on_status;
  Extensions extensions;
};

/// The actors of one process: one task, or a whole cluster.
class Host final : public Inbox {
 public:
  struct Parts {
    std::shared_ptr<caf::actor_system> system;
    Platform& platform;
    Link* link;  ///< Null if all tasks are here.
    BufferPool& pool;
    Workspace& workspace;
    const Cluster& cluster;
    HostOptions options;
    Log log;
    /// Called once, with the worst of the exit codes, when all actors that `keep_alive` are done.
    std::function<void(int)> on_exit;
  };

  explicit Host(Parts parts) : parts_(std::move(parts)) {}

  caf::actor_system& system() const { return *parts_.system; }
  Platform& platform() const { return parts_.platform; }
  BufferPool& pool() const { return parts_.pool; }
  Workspace& workspace() const { return parts_.workspace; }
  const Cluster& cluster() const { return parts_.cluster; }
  const HostOptions& options() const { return parts_.options; }
  bool holds_all_tasks() const { return parts_.link == nullptr; }
  void log(const TaskId& task, const std::string& line) const;

  /// The threads of a trainer or a ps.
  int threads_of(const TaskId& task) const;
  /// Those who ask by one name share a team, of the size that the first asked for.
  ThreadTeam& team(const std::string& name, int size);

  struct Placing {
    std::string executor;
    bool keeps_alive = false;
    bool floats = false;
  };

  /// Adds an actor. It starts at `start`, or at once if that has been called.
  void spawn(std::unique_ptr<Actor> actor, const Placing& placing);
  void start();
  void finish(int exit_code);
  /// Tells all actors that the process is to stop. Any thread may call it.
  void interrupt(int exit_code);

  bool is_local(const Address& address) const { return find(address) != nullptr; }
  void route(const Address& from, const Address& to, Message message, bool dial);
  void disconnect(const Address& from, const Address& to) const;
  void introduce(const TaskId& task, const std::string& address) const;
  void call(const Address& actor, std::function<void()> handler) const;

  void deliver(const Address& from, const Address& to, Message message) override;
  void report_loss(const Address& peer, const Address& local, Fault fault) override;
  Executor* executor_of(const Address& local) override;

 private:
  struct Entry {
    std::unique_ptr<Actor> actor;
    std::unique_ptr<Mailbox> mailbox;
  };

  const Entry* find(const Address& address) const;

  Parts parts_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, ThreadTeam> teams_;
  std::map<Address, Entry> actors_;  // Only ever grows.
  bool started_ = false;
  int alive_ = 0;
  int exit_code_ = 0;
};

}  // namespace troupe
