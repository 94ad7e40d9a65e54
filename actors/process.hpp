#pragma once

#include <condition_variable>

#include "actors/net/network_link.hpp"
#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"

namespace troupe {

struct ProcessOptions {
  HostOptions host;
  Transport transport = Transport::automatic;
  std::string listen_address;   ///< In place of the task's own.
  std::string metrics_address;  ///< Empty for no /metrics.
  Log log;
};

/// Troupe's actors on this machine's threads and network: one task, or a whole cluster. They run
/// from its construction until they are done or it is destroyed.
class Process {
 public:
  /// With no `task`, all the cluster's tasks run here, and no port is opened.
  Process(Job job, Cluster cluster, std::optional<TaskId> task, ProcessOptions options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { platform_.stop(); }

  Workspace& workspace() { return workspace_; }
  /// Asks it to save and end with this code. Any thread may call it.
  void interrupt(int exit_code) { host_->interrupt(exit_code); }
  /// Returns the exit code.
  int wait();

 private:
  void end(int exit_code);
  void serve_status(const std::string& address, HostOptions& host);

  Cluster cluster_;
  Workspace workspace_;
  BufferPool pool_;
  RealPlatform platform_;
  std::unique_ptr<Link> link_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<int> exit_code_;
  std::optional<Host> host_;
};

}  // namespace troupe
