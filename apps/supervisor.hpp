#pragma once

#include <vector>

#include "actors/cluster/cluster.hpp"
#include "model/error.hpp"

namespace troupe {

/// Runs each task of a cluster as a child process on loopback, by starting this program again with
/// `arguments(task)`. A task that dies is restarted, `most_restarts` times in all. No child
/// outlives this process. Returns the exit code.
int supervise(Cluster cluster,
              const std::function<std::vector<std::string>(const TaskId&)>& arguments,
              std::size_t most_restarts, const Log& log);

/// A free port on loopback. No other program is given it while this lives, yet a task may listen on
/// it.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int number() const { return number_; }
  std::string address() const { return fmt::format("127.0.0.1:{}", number_); }

 private:
  int socket_;
  int number_;
};

}  // namespace troupe
