#include "actors/worker/worker.hpp"

#include "actors/runtime/host.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/idle_device.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

/// A GPU's trainer leaves most cores to the ps; these put its batches together.
constexpr int most_input_threads = 6;

}  // namespace

std::string trainer_thread_name(const Cluster& cluster, const TaskId& task) {
  return cluster.name(task);
}

void Worker::start() { host().workspace().preload(); }

void Worker::receive(const Address& from, const Message& message) {
  const auto root = message.root();
  const bool from_chief = from == Address{self().task, Part::worker_agent};
  if (root.isAssign() && from_chief) return assign(message);
  if (root.isDismiss() && from_chief) {
    leads_ = false;
    if (leader_) leader_->stop();
  } else if (root.isReady()) {
    ready_[from.task] = root.getReady();
    go_if_ready();
  } else if (leads_) {
    leader_->receive(from, message);
  }
}

void Worker::on_loss(const Address& peer, const Fault& fault) {
  if (assignment_.involves(peer))
    send({self().task, Part::worker_agent},
         stalled_message(host(), assignment_.generation, peer, fault));
}

void Worker::assign(const Message& message) {
  const auto assign = message.root().getAssign();
  Assignment next = Assignment::from(assign);
  const auto member = std::ranges::find(next.group, self().task) - next.group.begin();
  expect(next.group.empty() ||
             (member < std::ssize(next.group) && (!plan_ || next.group.size() == group_size_)),
         "a worker is put in the wrong group");
  assignment_ = std::move(next);
  leads_ = false;
  if (leader_) leader_->stop();
  if (assign.hasRecipe()) recipe_ = text_of(assign.getRecipe());
  for (const auto tasks : {assign.getPs(), assign.getGroup()}) {
    for (const auto task : tasks) host().introduce(from_wire(task), text_of(task.getAddress()));
  }
  if (!assignment_.group.empty()) spawn_segments(static_cast<int>(member));
  for (const std::size_t index : segments_) send({self().task, segment_part(index)}, message);
  if (assignment_.group.empty()) return;
  if (member > 0) {
    return send(assignment_.leader(), make([&](wire::Message::Builder ready) {
                  ready.setReady(assignment_.generation);
                }));
  }
  if (!leader_) {
    const std::string name = trainer_thread_name(host().cluster(), self().task);
    const int threads = host().threads_of(self().task);
    ThreadTeam& team = uses_first_cpu_
                           ? host().team(name, threads)
                           : host().team(name + " input", std::min(threads, most_input_threads));
    leader_ = std::make_unique<Leader>(
        host(), self().task, *plan_, team,
        [this](const Address& to, Message out) { send(to, std::move(out)); },
        [this](std::function<void()> handler) { soon(std::move(handler)); });
  }
  leader_->assign(assignment_, assign);
  leads_ = true;
  go_if_ready();
}

void Worker::go_if_ready() {
  const auto is_ready = [&](const TaskId& task) {
    return task == self().task || ready_[task] == assignment_.generation;
  };
  if (leads_ && std::ranges::all_of(assignment_.group, is_ready)) leader_->go();
}

void Worker::spawn_segments(int member) {
  const Cluster& cluster = host().cluster();
  const bool phantom = host().platform().skips_arithmetic();
  if (!plan_) {
    const Model& model = host().workspace().adopt(recipe_);
    const auto peers = cluster.neighbours(self().task, cluster.trainers());
    const auto rank = std::ranges::find(peers, self().task) - peers.begin();
    auto devices = assign_devices(
        host().options().devices, [] { return find_gpus(); }, static_cast<int>(rank),
        static_cast<int>(peers.size()));
    group_size_ = assignment_.group.size();
    Placement placement = place(model, devices, static_cast<int>(group_size_));
    plan_ =
        std::make_shared<WorkerPlan>(WorkerPlan{model, std::move(placement), std::move(devices)});
  }

  const auto& segments = plan_->placement.segments;
  std::map<std::size_t, Binding> bindings;
  std::set<int> cpus;
  std::set<int> cards;
  std::vector<bool> on_gpu(segments.size());
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (segments[index].member() != member) continue;
    const PhysicalDevice device =
        (bindings[index] = bind(plan_->model, segments[index], plan_->devices)).device;
    on_gpu[index] = device.type == DeviceType::gpu;
    (on_gpu[index] ? cards : cpus).insert(device.index);
  }
  const std::string base_name = trainer_thread_name(cluster, self().task);
  for (const auto& [index, binding] : bindings) {
    if (!segments_.insert(index).second) continue;
    const PhysicalDevice device = binding.device;
    const bool speaks = !host().holds_all_tasks() || self().task == cluster.chief() || member > 0;
    if (!binding.notice.empty() && speaks) log(binding.notice);
    SegmentActor::MakeDevice make_device = make_idle_device;
    std::string executor = fmt::format("{} gpu {}", base_name, index);
    if (on_gpu[index]) {
      log(fmt::format("segment {} runs on card {}, {}", index, device.index,
                      plan_->devices.survey.gpus.at(device.index).name));
      const GpuRequest request{device.index, plan_->model.job.train.precision, cards.size() > 1};
      make_device = [request, &pool = pool()] { return make_gpu_device(request, pool); };
    } else {
      const bool is_first = device.index == *cpus.begin();
      uses_first_cpu_ |= is_first;
      executor = is_first ? base_name : fmt::format("{} cpu {}", base_name, device.index);
      // The trainer's own team has all its threads, which is too many for one device of several.
      ThreadTeam& team = host().team(
          cpus.size() == 1 ? base_name : fmt::format("{} cpu {}", base_name, device.index),
          std::max(1, host().threads_of(self().task) / static_cast<int>(cpus.size())));
      if (!phantom) make_device = [&team] { return make_cpu_device(team); };
    }
    host().spawn(std::make_unique<SegmentActor>(
                     host(), self().task, index, plan_,
                     on_gpu[index] ? on_gpu : std::vector<bool>(segments.size()), make_device),
                 {executor});
  }
}

}  // namespace troupe
