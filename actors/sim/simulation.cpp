#include "actors/sim/simulation_state.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr Duration hang_time = 10min;

}  // namespace

Simulation::State::State(Job job, SimulationOptions its_options)
    : options(std::move(its_options)),
      cluster(options.cluster.make(options.extensions)),
      files(job.model_dir),
      workspace(std::move(job), files,
                [this](std::string_view line) { log("chief", std::string(line)); }),
      trace(options.keeps_timeline),
      world(options.seed, options.costs, trace),
      network(world, from_seconds(workspace.job().train.task_timeout_secs)),
      unfinished(cluster.addresses.size()) {
  world.skips_arithmetic = options.skips_arithmetic;
  if (options.lender != nullptr) workspace.borrow_data(*options.lender, options.skips_arithmetic);
  network.on_delivery = [this] {
    const auto due = at_messages.upper_bound(++outcome.messages);
    for (auto action = at_messages.begin(); action != due; action = at_messages.erase(action))
      world.at({}, std::move(action->second));
  };
  files.before_change = [this](const std::string& path) {
    const Life* writer = world.running();
    const bool is_checkpoint = path.find("/.unfinished-") != std::string::npos ||
                               path.find("/checkpoint-") != std::string::npos;
    if (writer != nullptr && is_checkpoint && writer_to_kill && --writer_to_kill->first <= 0) {
      const auto victim =
          std::ranges::find(tasks, writer, [](const auto& entry) { return entry.second.life; });
      if (victim != tasks.end()) {
        note_fault(cluster.name(victim->first), "killed while it writes " + path);
        victim->second.down_for = std::exchange(writer_to_kill, std::nullopt)->second;
        end(victim->first, std::nullopt);
      }
    }
    if (writer != nullptr && !writer->is_alive())
      throw Failure("cannot write {}: the process is dead", path);
    if (is_checkpoint && world.now() < disk_full_until)
      throw Failure("cannot write {}: No space left on device", path);
  };
  // Tasks start in any order.
  for (const auto& entry : cluster.addresses) {
    tasks[entry.first];
    world.at(began + from_seconds(0.02 * world.chance()), [this, id = entry.first] { start(id); });
  }
}

void Simulation::State::log(const std::string& task, const std::string& line) {
  if (world.running() != nullptr && !world.running()->is_alive()) return;
  trace.instant(task, line, world.now());
  outcome.log += fmt::format("{:9.4f} {}\n", to_seconds(world.now() - began), line);
}

void Simulation::State::note_fault(const std::string& task, const std::string& what) {
  outcome.faults.push_back(task + ": " + what);
  log(task, "FAULT " + outcome.faults.back());
}

TaskId Simulation::State::id_of(const Peer& peer) const {
  const TaskId id{role_named(peer.role), peer.index};
  if (!tasks.contains(id))
    throw InputError("the simulated cluster has no {} {}", peer.role, peer.index);
  return id;
}

void Simulation::State::start(const TaskId& id) {
  Task& task = tasks[id];
  task.life = &lives.emplace_back(world, cluster.name(id));
  task.life->slowness = task.slowness;
  HostOptions host{.startup_timeout = 2 * hang_time,
                   .threads = 1,
                   .devices = "cpu",
                   .extensions = options.extensions};
  host.on_status = [this](const JobStatus& status) {
    if (status.step != outcome.status.step) last_progress = world.now();
    outcome.status = status;
  };
  task.host = std::make_unique<Host>(Host::Parts{
      system, *task.life, &network.attach(id, *task.life), pool, workspace, cluster,
      std::move(host),
      [this, name = cluster.name(id)](std::string_view line) { log(name, std::string(line)); },
      [this, id](int exit_code) { end(id, exit_code); }});
  add_task(*task.host, id);
  task.host->start();
}

void Simulation::State::end(const TaskId& id, std::optional<int> exit_code) {
  Task& task = tasks[id];
  if (task.life == nullptr) return;
  network.detach(id, exit_code.has_value());
  std::exchange(task.life, nullptr)->die();
  world.at(world.now(), [dead = std::shared_ptr(std::move(task.host))] {
  });  // One of its handlers may be running.
  if (exit_code.value_or(128) >= 128)
    return world.at(world.now() + task.down_for, [this, id] { start(id); });
  --unfinished;
  if (!outcome.problem.empty()) return;
  if (exit_code != 0)
    outcome.problem = fmt::format("{} exited with {}", cluster.name(id), *exit_code);
  if (exit_code == 0 && !workspace.has_ended())
    outcome.problem = cluster.name(id) + " exited with 0 before the job's end was saved";
}

Simulation::Simulation(Job job, SimulationOptions options)
    : state_(std::make_unique<State>(std::move(job), std::move(options))) {}

Simulation::~Simulation() {
  for (Life& life : state_->lives) life.die();
  state_->tasks.clear();
  state_->world.clear();
}

Simulation::Outcome Simulation::run(const std::function<bool()>& is_enough) {
  State& state = *state_;
  while (state.unfinished > 0 && (!is_enough || !is_enough())) {
    if (state.world.step() && state.world.now() - state.last_progress < hang_time) continue;
    if (state.outcome.problem.empty())
      state.outcome.problem = fmt::format("it hangs at step {}: {}", state.outcome.status.step,
                                          state.outcome.status.reason);
    break;
  }
  state.outcome.seconds = to_seconds(elapsed());
  state.outcome.trace = state.trace.fingerprint();
  return state.outcome;
}

void Simulation::after(Duration delay, std::function<void()> action) {
  state_->world.at(state_->world.now() + delay, std::move(action));
}

void Simulation::at_message(std::uint64_t count, std::function<void()> action) {
  state_->at_messages.emplace(count, std::move(action));
}

void Simulation::tamper(std::function<void(const Address&, const Address&, Message&)> change) {
  state_->network.tamper = std::move(change);
}

Duration Simulation::elapsed() const { return state_->world.now() - state_->began; }

const Efforts& Simulation::efforts() const { return state_->world.efforts; }

Workspace& Simulation::workspace() { return state_->workspace; }

Variables Simulation::variables() {
  return TrainedModel::load(workspace(), 1, [](std::string_view) {})->read_all();
}

std::string Simulation::timeline() const { return state_->trace.timeline(); }

}  // namespace troupe
