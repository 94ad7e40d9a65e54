#include <algorithm>
#include <limits>
#include <numeric>

#include "model/error.hpp"
#include "model/graph/engine.hpp"
#include "model/graph/placement.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

/// The search for the best cuts tries pairs of nodes.
constexpr std::size_t max_balanced_nodes = 8192;

// Rough ratios are enough to choose between cuts.
constexpr double gpu_speed = 30;  // Against a CPU device.
constexpr double flops_per_sent_float = 200;

struct Candidate {
  DeviceName name;
  double speed;
  double memory_bytes;
};

std::vector<Candidate> candidates(const ModelSpec& spec, const WorkerDevices& devices) {
  std::vector<DeviceName> names;
  names.reserve(spec.auto_devices.size());
  for (const auto& text : spec.auto_devices) names.push_back(parse_device_name(text));
  if (names.empty()) {
    for (const auto& entry : devices.gpus)
      names.push_back({std::nullopt, DeviceType::gpu, entry.first});
    for (const int index : devices.cpus) names.push_back({std::nullopt, DeviceType::cpu, index});
  }
  if (names.empty()) names.emplace_back();
  std::vector<Candidate> found;
  for (const DeviceName& name : names) {
    Candidate candidate{name, name.type == DeviceType::gpu ? gpu_speed : 1, endless};
    // Listed devices may be another task's, and all tasks must reach the same answer.
    if (spec.auto_devices.empty() && name.type == DeviceType::gpu) {
      const PhysicalDevice card = devices.gpus.at(name.index.value_or(0));
      const auto sharers =
          std::ranges::count_if(devices.gpus, [&](auto& entry) { return entry.second == card; });
      if (card.type == DeviceType::gpu) {
        candidate.memory_bytes =
            0.9 * static_cast<double>(devices.survey.gpus.at(card.index).memory_bytes) /
            static_cast<double>(sharers);
      }
    }
    if (spec.device_memory_mb) candidate.memory_bytes = *spec.device_memory_mb * 1e6;
    found.push_back(candidate);
  }
  return found;
}

/// Running totals over the nodes, in their order.
struct Totals {
  std::vector<double> flops{0};
  std::vector<double> bytes{0};
  std::vector<double> crossing;  ///< Floats that pass a cut before each node.
  std::vector<bool> may_cut;
};

Totals add_up(const Model& model) {
  const NodeId first = model.first_layer();
  const std::size_t count = model.nodes.size() - first;
  Totals totals;
  totals.crossing.resize(count + 1);
  totals.may_cut.assign(count + 1, true);
  std::vector<NodeId> last_use(model.nodes.size());
  for (NodeId id = first; id < model.nodes.size(); ++id) {
    totals.flops.push_back(totals.flops.back() + training_flops(model, id));
    // Each node is charged for its inputs too, which is right at a cut and safe elsewhere.
    totals.bytes.push_back(totals.bytes.back() +
                           static_cast<double>(Engine::memory_bytes(
                               model, {id}, model.job.train.batch_size, true, false)));
    totals.may_cut[id - first] = id == first || !model.nodes[id].is_loss;
    for (const NodeId input : model.nodes[id].inputs) last_use[input] = id;
  }
  for (NodeId id = first; id < model.nodes.size(); ++id) {
    for (NodeId cut = id + 1; cut <= last_use[id]; ++cut)
      totals.crossing[cut - first] += model.nodes[id].width();
  }
  return totals;
}

}  // namespace

std::vector<DeviceName> balance(const Model& model, const WorkerDevices& devices) {
  if (model.nodes.size() > max_balanced_nodes) {
    throw InputError(
        "`device: auto` balances up to {} layers, inputs and losses, and the model has {}; name "
        "the layers' devices",
        max_balanced_nodes, model.nodes.size());
  }
  const std::vector<Candidate> offered = candidates(model.job.model, devices);
  const Totals totals = add_up(model);
  const std::size_t count = totals.crossing.size() - 1;

  // slowest[d][n] is the least time of the slowest device when the first d take the first n nodes.
  std::vector slowest(offered.size() + 1, std::vector(count + 1, endless));
  std::vector start(offered.size() + 1, std::vector<std::size_t>(count + 1));
  slowest[0][0] = 0;
  for (std::size_t d = 0; d < offered.size(); ++d) {
    for (std::size_t end = 0; end <= count; ++end) {
      if (!totals.may_cut[end]) continue;
      for (std::size_t taken = 0; taken <= end; ++taken) {
        const std::size_t begin = end - taken;
        const double flops = totals.flops[end] - totals.flops[begin];
        // More nodes would only take more memory and more time.
        if (totals.bytes[end] - totals.bytes[begin] > offered[d].memory_bytes) break;
        if (flops / offered[d].speed >= slowest[d + 1][end]) break;
        const double sent = begin == end ? 0 : totals.crossing[begin] + totals.crossing[end];
        const double own = (flops + flops_per_sent_float * sent) / offered[d].speed;
        const double time = std::max(slowest[d][begin], own);
        if (time >= slowest[d + 1][end]) continue;
        slowest[d + 1][end] = time;
        start[d + 1][end] = begin;
      }
    }
  }
  if (slowest.back().back() == endless) {
    throw InputError(
        "`device: auto` cannot fit the model's {} into {} devices of {}; add devices or "
        "lower `train.batch_size`",
        bytes_text(totals.bytes.back()), offered.size(), bytes_text(offered.front().memory_bytes));
  }

  std::vector<DeviceName> names(model.nodes.size());
  for (std::size_t d = offered.size(), end = count; d > 0; end = start[d--][end]) {
    for (std::size_t n = start[d][end]; n < end; ++n) {
      const NodeId id = model.first_layer() + n;
      names[id] = parse_device_name(model.nodes[id].device).within(offered[d - 1].name);
    }
  }
  return names;
}

}  // namespace troupe
