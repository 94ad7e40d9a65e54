#pragma once

#include "actors/sim/memory_files.hpp"
#include "actors/sim/network.hpp"
#include "actors/sim/simulation.hpp"
#include "model/workspace.hpp"

namespace troupe {

struct Simulation::State {
  struct Task {
    Life* life = nullptr;  ///< Null while it is down.
    std::unique_ptr<Host> host;
    Duration down_for{};
    double slowness = 1;
  };

  State(Job job, SimulationOptions its_options);

  void start(const TaskId& id);
  /// With no exit code, it was killed.
  void end(const TaskId& id, std::optional<int> exit_code);
  void log(const std::string& task, const std::string& line);
  void note_fault(const std::string& task, const std::string& what);
  TaskId id_of(const Peer& peer) const;

  SimulationOptions options;
  Cluster cluster;
  std::shared_ptr<caf::actor_system> system = make_actor_system();
  MemoryFiles files;
  Workspace workspace;
  BufferPool pool;
  Trace trace;
  World world;
  TimePoint began = world.now();
  std::deque<Life> lives;
  Network network;
  std::map<TaskId, Task> tasks;
  std::size_t unfinished;

  Outcome outcome;
  TimePoint last_progress = began;
  std::multimap<std::uint64_t, std::function<void()>> at_messages;
  TimePoint disk_full_until;
  std::optional<std::pair<int, Duration>> writer_to_kill;
};

}  // namespace troupe
