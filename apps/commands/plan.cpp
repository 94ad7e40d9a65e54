#include <iostream>

#include "apps/command.hpp"
#include "model/graph/engine.hpp"
#include "model/graph/placement.hpp"
#include "model/names.hpp"
#include "model/variables/sharding.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string floats_text(double count) { return bytes_text(count * sizeof(float)); }

std::string device_text(const Model& model, const Segment& segment, const WorkerDevices& devices) {
  const PhysicalDevice device = bind(model, segment, devices).device;
  return DeviceName{segment.device.task, device.type, device.index}.text();
}

Rows segment_rows(const Model& model, const Placement& placement, const WorkerDevices& devices) {
  const int batch = model.job.train.batch_size;
  Rows rows{{"segment", "device", "MFLOP/step", "memory", "to segments", "to ps", "layers"}};
  for (const Segment& segment : placement.segments) {
    double flops = 0;
    double sent = 0;
    double pushed = 0;
    std::vector<std::string> names;
    for (const NodeId id : segment.nodes) {
      flops += training_flops(model, id) * batch;
      names.push_back(model.nodes[id].name());
      for (const Variable& variable : model.nodes[id].declared.variables)
        pushed += static_cast<double>(variable.size());
    }
    for (const Crossing& out : segment.exports) sent += model.nodes[out.node].width();
    for (const Crossing& in : segment.imports)
      sent += model.nodes[in.node].needs_gradient ? model.nodes[in.node].width() : 0;
    const bool on_host = bind(model, segment, devices).device.type == DeviceType::cpu;
    rows.push_back({std::to_string(rows.size() - 1), device_text(model, segment, devices),
                    fmt::format("{:.2f}", flops / 1e6),
                    bytes_text(static_cast<double>(
                        Engine::memory_bytes(model, segment.nodes, batch, true, on_host))),
                    floats_text(sent * batch), floats_text(pushed), name_list(names)});
  }
  return rows;
}

Rows variable_rows(const Model& model, std::size_t ps_count) {
  std::map<std::size_t, std::vector<std::string>> homes;
  for (const Slice& slice : slice_variables(model, ps_count))
    homes[slice.variable].push_back(std::to_string(slice.ps));
  Rows rows{{"variable", "shape", "with slots", "ps"}};
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    const Variable& variable = model.variables[v];
    const auto copies = static_cast<double>(1 + model.optimizer_of(v, 1).formula->slots().size());
    const std::string size =
        variable.size() == 0 ? "grows" : floats_text(copies * static_cast<double>(variable.size()));
    const auto part = model.find_part(v);
    const std::string home = !part ? name_list(homes[v])
                             : model.input.tables[part->first].rows == 1
                                 ? std::to_string(ps_of_row(part->first, 0, ps_count))
                                 : "all, by rows";
    rows.push_back({variable.name, shape_text(variable.shape), size, home});
  }
  return rows;
}

std::string graphviz(const Model& model, const Placement& placement, const WorkerDevices& devices) {
  std::string text = "digraph model {\n  node [shape=box];\n";
  const auto declare = [&](NodeId id) {
    return fmt::format("n{} [label={}];\n", id, json_string(model.nodes[id].name()));
  };
  for (NodeId id = 0; id < model.first_layer(); ++id) {
    if (model.nodes[id].width() > 0) text += "  " + declare(id);
  }
  for (std::size_t index = 0; const Segment& segment : placement.segments) {
    text += fmt::format("  subgraph cluster_{} {{\n    label={};\n", index++,
                        json_string(device_text(model, segment, devices)));
    for (const NodeId id : segment.nodes) text += "    " + declare(id);
    text += "  }\n";
  }
  for (NodeId id = model.first_layer(); id < model.nodes.size(); ++id) {
    for (const NodeId input : model.nodes[id].inputs)
      text += fmt::format("  n{} -> n{} [label=\"{}\"];\n", input, id,
                          shape_text(model.nodes[input].shape));
  }
  return text + "}\n";
}

int plan(const Invocation& call) {
  Workspace workspace(call.job(), disk(), call.log());
  const Model& model = workspace.model();
  const int group =
      group_size(model.job, call.count("workers", group_size(model.job, SIZE_MAX), 1, 100'000));
  const WorkerDevices devices = assign_devices(
      call.text("devices"), [] { return find_gpus(); }, 0, 1);
  const Placement placement = place(model, devices, group);
  for (const Segment& segment : placement.segments) {
    if (const std::string notice = bind(model, segment, devices).notice; !notice.empty())
      call.terminal.log(notice);
  }
  if (call.has("graphviz")) {
    std::cout << graphviz(model, placement, devices);
  } else {
    std::cout << table_text(segment_rows(model, placement, devices)) << '\n'
              << table_text(variable_rows(model, call.count("ps", 1, 1, 65536)));
  }
  return 0;
}

}  // namespace

Command plan_command() {
  return {"plan",
          "JOB",
          "Shows the segments of the model, and the ps of each variable.",
          "Cost and traffic are for one step, on the devices of this machine.",
          with_job_flags({{"workers", "N", "Trainers. Left out: as many as one replica needs."},
                          {"ps", "M", "Parameter servers. Left out: 1."},
                          {"devices", "LIST", "As for `train`."},
                          {"graphviz", "", "Prints the graph for `dot` instead."}}),
          plan};
}

}  // namespace troupe
