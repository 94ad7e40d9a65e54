#pragma once

#include <deque>
#include <list>

#include "apps/supervisor.hpp"
#include "tests/support/child.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {

/// Tasks as processes on loopback, each with its TF_CONFIG. They run the folder's job.yaml.
class LocalCluster {
 public:
  LocalCluster(const Folder& folder, const ClusterShape& shape, Words flags = {})
      : cluster(shape.make({})), folder_(folder), flags_(std::move(flags)) {
    for (auto& entry : cluster.addresses) entry.second = ports_.emplace_back().address();
  }

  Child& start(const TaskId& task, const Words& more_flags = {}, Words runner = {}) {
    for (const Words& part :
         {troupe_command({"node", folder_ / "job.yaml", "--devices=cpu"}), flags_, more_flags})
      runner.insert(runner.end(), part.begin(), part.end());
    const std::string config =
        fmt::format(R"(TF_CONFIG={{"cluster": {}, "task": {{"type": "{}", "index": {}}}}})",
                    cluster.to_json(), cluster.role_name(task.role), task.index);
    return *(running_[task] = &children_.emplace_back(runner, Words{config}));
  }

  /// Those that are not yet started, and the chief last.
  void start_all() {
    for (auto entry = cluster.addresses.rbegin(); entry != cluster.addresses.rend(); ++entry) {
      if (!running_.contains(entry->first)) start(entry->first);
    }
  }

  Child& operator[](const TaskId& task) { return *running_.at(task); }

  void check_all_exit(int wanted) {
    for (const auto& entry : running_) {
      const int exit_code = entry.second->wait();
      CHECK_MESSAGE(exit_code == wanted, cluster.name(entry.first), ":\n", entry.second->log());
    }
  }

  Cluster cluster;

 private:
  const Folder& folder_;
  Words flags_;
  std::deque<ReservedPort> ports_;
  std::list<Child> children_;
  std::map<TaskId, Child*> running_;
};

constexpr TaskId chief{Role::chief, 0};
constexpr TaskId worker{Role::worker, 0};
constexpr TaskId ps{Role::ps, 0};

inline Words as_flags(Words changes) {
  for (std::string& change : changes) change.insert(0, "--set=");
  return changes;
}

}  // namespace troupe::test
