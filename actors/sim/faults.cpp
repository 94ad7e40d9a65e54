#include <cmath>

#include "actors/sim/simulation_state.hpp"

namespace troupe {
namespace {

std::string lasting(const std::string& what, Duration length) {
  return fmt::format("{} for {:.3f} s", what, to_seconds(length));
}

}  // namespace

void Simulation::kill(const Peer& task, Duration down_for) {
  const TaskId id = state_->id_of(task);
  if (state_->tasks[id].life == nullptr) return;
  state_->note_fault(state_->cluster.name(id), lasting("killed", down_for));
  state_->tasks[id].down_for = down_for;
  state_->end(id, std::nullopt);
}

void Simulation::terminate(const Peer& task, Duration down_for) {
  const TaskId id = state_->id_of(task);
  State::Task& target = state_->tasks[id];
  if (target.life == nullptr) return;
  state_->note_fault(state_->cluster.name(id), lasting("terminated", down_for));
  target.down_for = down_for;
  target.host->interrupt(128 + 15);
}

void Simulation::freeze(const Peer& task, Duration length) {
  const TaskId id = state_->id_of(task);
  Life* life = state_->tasks[id].life;
  if (life == nullptr) return;
  state_->note_fault(state_->cluster.name(id), lasting("frozen", length));
  life->frozen_until = state_->world.now() + length;
}

void Simulation::slow_down(const Peer& task, double factor) {
  const TaskId id = state_->id_of(task);
  State::Task& target = state_->tasks[id];
  state_->note_fault(state_->cluster.name(id), fmt::format("{:.3g} times slower", factor));
  target.slowness = factor;
  if (target.life != nullptr) target.life->slowness = factor;
}

void Simulation::reset_connections(const Peer& task) {
  state_->note_fault(state_->cluster.name(state_->id_of(task)), "connections reset");
  state_->network.reset(state_->id_of(task), 0.5);
}

void Simulation::cut_off(const Peer& task, const std::optional<Peer>& other, Duration length) {
  const auto far = other ? std::optional(state_->id_of(*other)) : std::nullopt;
  state_->note_fault(state_->cluster.name(state_->id_of(task)),
                     lasting("cut off from " + (far ? state_->cluster.name(*far) : "all"), length));
  state_->network.cut(state_->id_of(task), far, length);
}

void Simulation::cut_power(Duration down_for) {
  state_->note_fault("all", lasting("without power", down_for));
  for (auto& [id, task] : state_->tasks) {
    task.down_for = down_for + from_seconds(0.1 * state_->world.chance());
    state_->end(id, std::nullopt);
  }
  state_->files.drop_unsynced();
}

void Simulation::kill_writer(int count, Duration down_for) {
  state_->writer_to_kill = {count, down_for};
}

void Simulation::fill_disk(Duration length) {
  state_->note_fault("disk", lasting("full", length));
  state_->disk_full_until = state_->world.now() + length;
}

void Simulation::corrupt_checkpoint() {
  const CheckpointStore& store = workspace().checkpoints();
  const auto steps = store.steps();
  if (steps.size() < 2 || workspace().has_ended()) return;
  auto names = state_->files.list(store.folder(steps.back()));
  std::erase(names, "lock");
  const std::string path =
      store.folder(steps.back()) + "/" + names[state_->world.random() % names.size()];
  state_->note_fault("disk", "a bit flips in " + path);
  state_->files.flip_bit(path, state_->world.random());
}

void Simulation::add_random_faults(int count, std::uint64_t messages) {
  World& world = state_->world;
  std::vector<Peer> peers;
  for (const auto& entry : state_->tasks)
    peers.push_back({state_->cluster.role_name(entry.first.role), entry.first.index});
  // From a millisecond to well past the timeout, with as many of each magnitude.
  const double longest = 3 * workspace().job().train.task_timeout_secs;
  bool disk_is_spent = false;  // A disk that fails again and again rightly ends a job.
  std::uint64_t when = 0;
  for (int i = 0; i < count; ++i) {
    const Peer task = peers[world.random() % peers.size()];
    const Peer other = peers[world.random() % peers.size()];
    const Duration length = from_seconds(longest * std::pow(1e-3 / longest, world.chance()));
    const int small = 1 + static_cast<int>(world.random() % 20);
    const std::vector<std::function<void()>> kinds{
        [=, this] { kill(task, length); },
        [=, this] { kill(other, length); },
        [=, this] { terminate(task, length); },
        [=, this] { freeze(task, length); },
        [=, this] { slow_down(task, small); },
        [=, this] { reset_connections(task); },
        [=, this] { cut_off(task, std::nullopt, length); },
        [=, this] { cut_off(task, other, length); },
        [=, this] { cut_power(length); },
        [=, this] { kill_writer(small, length); },
        [=, this] { fill_disk(std::min<Duration>(length, std::chrono::milliseconds(900))); },
        [=, this] {
          corrupt_checkpoint();
          kill(task, length);
        }};
    constexpr std::size_t disk_kinds = 2;
    const std::size_t kind = world.random() % (kinds.size() - (disk_is_spent ? disk_kinds : 0));
    disk_is_spent |= kind >= kinds.size() - disk_kinds;
    // Every other fault comes close behind the last, and so strikes during its recovery.
    when = i > 0 && world.chance() < 0.5 ? when + world.random() % 40
                                         : world.random() % (messages + 1);
    at_message(when, kinds[kind]);
  }
}

}  // namespace troupe
