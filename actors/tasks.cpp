#include "actors/tasks.hpp"

#include "actors/chief/chief.hpp"
#include "actors/custom/custom_member.hpp"
#include "actors/evaluator.hpp"
#include "actors/ps/ps.hpp"
#include "actors/worker/worker.hpp"

namespace troupe {

void add_task(Host& host, const TaskId& task) {
  const Cluster& cluster = host.cluster();
  const Host::Placing on_control{"control", true};
  const auto add_member = [&](std::unique_ptr<Actor> member, const Host::Placing& placing) {
    host.spawn(std::make_unique<Agent>(host, member->self()), on_control);
    host.spawn(std::move(member), placing);
  };
  if (task.role == Role::evaluator)
    return host.spawn(std::make_unique<Evaluator>(host, task), on_control);
  if (task == cluster.chief()) host.spawn(std::make_unique<Chief>(host), on_control);
  if (task.role <= Role::worker)
    add_member(std::make_unique<Worker>(host, task), {trainer_thread_name(cluster, task)});
  if (task.role == Role::ps || (task == cluster.chief() && cluster.tasks(Role::ps).empty())) {
    // A lone trainer waits while the ps work, so they use its threads, whose caches hold the
    // gradients.
    const bool is_lone = cluster.trainers().size() == 1 && !cluster.is_partial &&
                         (host.holds_all_tasks() || task.role != Role::ps);
    const std::string name = task.role == Role::ps ? cluster.name(task) : "ps";
    const std::string team = is_lone ? trainer_thread_name(cluster, cluster.chief()) : name;
    add_member(std::make_unique<Ps>(
                   host, task, host.team(team, host.threads_of(is_lone ? cluster.chief() : task))),
               {name, false, true});
  }
  for (const auto& [role, make] : host.options().extensions.actors) {
    if (role_named(role) == task.role)
      add_member(std::make_unique<CustomMember>(host, task, make()),
                 {cluster.name(task) + " custom"});
  }
}

Cluster ClusterShape::make(const Extensions& extensions) const {
  Cluster cluster = Cluster::of_size(trainers, ps);
  if (evaluator) cluster.add("evaluator", 0, "");
  for (const std::string& role : extensions.own_roles()) {
    for (std::uint32_t i = 0; i < (custom_tasks.contains(role) ? custom_tasks.at(role) : 1); ++i)
      cluster.add(role, i, "");
  }
  return cluster;
}

}  // namespace troupe
