#pragma once

#include <set>

#include "actors/cluster/cluster.hpp"
#include "actors/worker/leader.hpp"

namespace troupe {

/// The executor and the thread team that a trainer shares with its first CPU device.
std::string trainer_thread_name(const Cluster& cluster, const TaskId& task);

/// A trainer. It places the model's segments on its devices as the chief's assignments ask, and if
/// it is the first of its group, leads it.
class Worker final : public Actor {
 public:
  Worker(Host& host, const TaskId& task) : Actor(host, {task, Part::worker}) {}

  void start() override;
  void receive(const Address& from, const Message& message) override;
  void on_loss(const Address& peer, const Fault& fault) override;

 private:
  void assign(const Message& message);
  void spawn_segments(int member);
  void go_if_ready();

  std::string recipe_;
  std::shared_ptr<const WorkerPlan> plan_;
  std::size_t group_size_ = 0;
  std::set<std::size_t> segments_;
  bool uses_first_cpu_ = false;
  Assignment assignment_;
  std::unique_ptr<Leader> leader_;
  bool leads_ = false;
  std::map<TaskId, std::uint64_t> ready_;  // A follower may be ready before its leader is assigned.
};

}  // namespace troupe
