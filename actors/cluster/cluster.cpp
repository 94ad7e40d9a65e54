#include "actors/cluster/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::array<std::string_view, 4> role_names{"chief", "worker", "ps", "evaluator"};

std::string host_of(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with("127.") || host == "[::1]" ? "localhost" : host;
}

}  // namespace

Role role_named(const std::string& name) {
  const auto* known = std::ranges::find(role_names, name == "master" ? "chief" : name);
  return static_cast<Role>(known != role_names.end() ? known - role_names.begin()
                                                     : fingerprint(name) >> 32U | 1U << 31U);
}

Cluster Cluster::of_size(std::size_t trainers, std::size_t ps) {
  Cluster cluster;
  cluster.add("chief", 0, "");
  for (std::uint32_t i = 0; i + 1 < trainers; ++i) cluster.add("worker", i, "");
  for (std::uint32_t i = 0; i < ps; ++i) cluster.add("ps", i, "");
  return cluster;
}

TaskId Cluster::add(const std::string& role, std::uint32_t index, std::string address) {
  const TaskId task{role_named(role), index};
  if (is_custom(task.role)) custom_roles[task.role] = role;
  addresses[task] = std::move(address);
  return task;
}

std::vector<TaskId> Cluster::tasks(Role role) const {
  std::vector<TaskId> found;
  for (auto entry = addresses.lower_bound({role, 0});
       entry != addresses.end() && entry->first.role == role; ++entry) {
    found.push_back(entry->first);
  }
  return found;
}

TaskId Cluster::chief() const {
  const bool has_trainer = !addresses.empty() && addresses.begin()->first.role <= Role::worker;
  return has_trainer && !is_partial ? addresses.begin()->first : TaskId{Role::worker, 0};
}

std::vector<TaskId> Cluster::trainers() const {
  std::vector<TaskId> found = tasks(Role::chief);
  std::ranges::copy(tasks(Role::worker), std::back_inserter(found));
  return found;
}

std::vector<TaskId> Cluster::holders() const {
  const auto ps = tasks(Role::ps);
  return ps.empty() ? std::vector{chief()} : ps;
}

std::string Cluster::role_name(Role role) const {
  if (!is_custom(role)) return std::string(role_names.at(static_cast<std::size_t>(role)));
  const auto found = custom_roles.find(role);
  return found == custom_roles.end() ? "custom" : found->second;
}

std::string Cluster::name(const TaskId& task) const {
  return task.role == Role::chief ? "chief"
                                  : fmt::format("{} {}", role_name(task.role), task.index);
}

std::string Cluster::address(const TaskId& task) const {
  const auto found = addresses.find(task);
  return found == addresses.end() ? "" : found->second;
}

std::string Cluster::locate(const TaskId& task) const {
  return address(task).empty() ? name(task) : name(task) + " at " + address(task);
}

std::vector<TaskId> Cluster::neighbours(const TaskId& task,
                                        const std::vector<TaskId>& others) const {
  const std::string host = host_of(address(task));
  std::vector<TaskId> found;
  std::ranges::copy_if(others, std::back_inserter(found),
                       [&](const TaskId& other) { return host_of(address(other)) == host; });
  return found;
}

Environment process_environment() {
  return [](const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? std::nullopt : std::optional<std::string>(value);
  };
}

}  // namespace troupe
