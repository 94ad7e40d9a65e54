#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace troupe {

/// A job of the cluster. Any other value is a custom role, made from its name by `role_named`.
enum class Role : std::uint32_t { chief, worker, ps, evaluator };

constexpr bool is_custom(Role role) { return role > Role::evaluator; }

struct TaskId {
  Role role = Role::chief;
  std::uint32_t index = 0;

  auto operator<=>(const TaskId&) const = default;
};

/// An actor within a task. The agents keep in touch with the chief while the others compute.
enum class Part : std::uint32_t {
  worker,
  worker_agent,
  ps,
  ps_agent,
  custom,
  custom_agent,
  chief,
  evaluator,
  nobody,  ///< For finding out whether a task listens at all.
  first_segment = 16,
};

constexpr Part agent_of(Part member) {
  return static_cast<Part>(static_cast<std::uint32_t>(member) | 1U);
}
constexpr Part segment_part(std::size_t segment) {
  return static_cast<Part>(static_cast<std::size_t>(Part::first_segment) + segment);
}

struct Address {
  TaskId task;
  Part part = Part::nobody;

  auto operator<=>(const Address&) const = default;
};

}  // namespace troupe
