#include "model/graph/placement.hpp"

#include <algorithm>
#include <set>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Each segment is an actor, with tables that are as long as the whole graph.
constexpr std::size_t max_segments = 256;
/// Each device has threads of its own.
constexpr std::size_t max_devices_per_task = 64;

void require_few_segments(const std::vector<Segment>& segments) {
  if (segments.size() > max_segments) {
    throw InputError(
        "the layers' devices cut the model into {} segments, over the limit of {}; put "
        "neighbouring layers on one device",
        segments.size(), max_segments);
  }
  std::map<int, std::set<DeviceName>> devices_by_task;
  for (const Segment& segment : segments) devices_by_task[segment.member()].insert(segment.device);
  for (const auto& [task, devices] : devices_by_task) {
    if (devices.size() <= max_devices_per_task) continue;
    throw InputError("the model uses {} devices of one task, over the limit of {}; name fewer",
                     devices.size(), max_devices_per_task);
  }
}

std::vector<DeviceName> named_devices(const Model& model) {
  const std::string& scope = model.job.model.device;
  const DeviceName outer = parse_device_name(scope == "auto" ? "" : scope);
  std::vector<DeviceName> names;
  names.reserve(model.nodes.size());
  for (const Node& node : model.nodes)
    names.push_back(parse_device_name(node.device).within(outer));
  return names;
}

void connect(const Model& model, const std::vector<std::size_t>& owner,
             std::vector<Segment>& segments) {
  for (std::size_t s = 0; s < segments.size(); ++s) {
    std::vector<NodeId> needed;
    for (const NodeId id : segments[s].nodes) {
      needed.insert(needed.end(), model.nodes[id].inputs.begin(), model.nodes[id].inputs.end());
    }
    std::ranges::sort(needed);
    needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
    for (const NodeId id : needed) {
      if (id < model.first_layer()) {
        segments[s].sources.push_back(id);
      } else if (owner[id] != s) {
        segments[s].imports.push_back({id, owner[id]});
        segments[owner[id]].exports.push_back({id, s});
      }
    }
  }
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    for (const Crossing& out : segment->exports) {
      segment->depth = std::max(segment->depth, segments[out.segment].depth + 1);
    }
  }
}

}  // namespace

int group_size(const Job& job, std::size_t trainers) {
  std::vector<std::string> devices = job.model.auto_devices;
  if (job.model.device != "auto") devices.push_back(job.model.device);
  for (const LayerSpec& layer : job.model.layers) devices.push_back(layer.device);
  for (const HeadSpec& head : job.model.heads) devices.push_back(head.device);
  int size = 1;
  for (const auto& device : devices)
    size = std::max(size, parse_device_name(device).task.value_or(0) + 1);
  if (static_cast<std::size_t>(size) > trainers && job.model.strict_placement) {
    throw InputError(
        "the model is placed on tasks 0 to {}, but the cluster has only {} trainers; "
        "add workers, or set `model.placement: soft`",
        size - 1, trainers);
  }
  return static_cast<int>(std::min<std::size_t>(size, trainers));
}

Placement place(const Model& model, const WorkerDevices& devices, int group) {
  std::vector<DeviceName> names =
      model.job.model.device == "auto" ? balance(model, devices) : named_devices(model);
  // A node joins the earliest stage that its inputs allow; each change of device is a new stage.
  std::vector<int> stages(model.nodes.size());
  std::map<std::pair<int, DeviceName>, std::vector<NodeId>> groups;
  for (NodeId id = model.first_layer(); id < model.nodes.size(); ++id) {
    DeviceName& name = names[id];
    if (!model.nodes[id].layer->runs_on_gpu() && name.type == DeviceType::any)
      name.type = DeviceType::cpu;
    if (name.type != DeviceType::any) name.index = name.index.value_or(0);
    name.task = group > 1 ? std::optional(name.task.value_or(0) % group) : std::nullopt;
    for (const NodeId input : model.nodes[id].inputs) {
      if (input >= model.first_layer())
        stages[id] = std::max(stages[id], stages[input] + (names[input] != name ? 1 : 0));
    }
    groups[{stages[id], name}].push_back(id);
  }
  Placement placement;
  std::vector<std::size_t> owner(model.nodes.size());
  for (auto& [key, nodes] : groups) {
    for (const NodeId id : nodes) owner[id] = placement.segments.size();
    placement.segments.push_back({key.second, std::move(nodes)});
  }
  require_few_segments(placement.segments);
  connect(model, owner, placement.segments);
  return placement;
}

Binding bind(const Model& model, const Segment& segment, const WorkerDevices& devices) {
  const DeviceName& name = segment.device;
  const int index = name.index.value_or(0);
  if (name.type == DeviceType::cpu) return {{DeviceType::cpu, index}, ""};
  PhysicalDevice device{DeviceType::cpu, devices.cpus.empty() ? 0 : devices.cpus.front()};
  if (!devices.gpus.empty()) {
    device = std::next(devices.gpus.begin(), index % std::ssize(devices.gpus))->second;
  }
  if (name.type == DeviceType::any) return {device, ""};

  std::vector<std::string> layers;
  std::string problem =
      devices.gpus.contains(index) ? "" : "the devices here are " + devices.describe();
  if (problem.empty()) device = devices.gpus.at(index);
  for (const NodeId id : segment.nodes) {
    const Node& node = model.nodes[id];
    if (!node.name().ends_with(')') || segment.nodes.size() == 1) layers.push_back(node.name());
    if (node.layer->runs_on_gpu() || device.type == DeviceType::cpu) continue;
    problem = fmt::format("`{}` runs only on a CPU", node.name());
    device = {};
  }
  if (problem.empty()) return {device, ""};
  if (model.job.model.strict_placement) {
    throw InputError(
        "strict placement cannot put {} on {}: {}. Map it with --devices, or set "
        "`model.placement: soft`",
        name_list(layers), name.text(), problem);
  }
  return {device, fmt::format("moved {} from {} to {}: {}", name_list(layers), name.text(),
                              device.text(), problem)};
}

double training_flops(const Model& model, NodeId id) {
  // Moving a float through memory takes about as long as this many operations in a product.
  constexpr double flops_per_float = 40;
  const Node& node = model.nodes[id];
  const bool passes_back = std::ranges::any_of(
      node.inputs, [&](NodeId input) { return model.nodes[input].needs_gradient; });
  const double products = 1.0 + (node.needs_gradient ? 1 : 0) + (passes_back ? 1 : 0);
  return 2 * products * node.declared.multiply_adds + flops_per_float * node.width();
}

}  // namespace troupe
