#pragma once

#include "model/graph/devices.hpp"
#include "model/graph/model.hpp"

namespace troupe {

/// A node's value on its way to a segment that needs it. Its gradient, if any, goes back.
struct Crossing {
  NodeId node;
  std::size_t segment;  ///< The other end.
};

/// Nodes on one device that run without waiting for any other segment in between.
struct Segment {
  DeviceName device;
  std::vector<NodeId> nodes;
  std::vector<NodeId> sources;
  std::vector<Crossing> imports;
  std::vector<Crossing> exports;
  int depth = 1;  ///< The segments on the longest path from it to a loss, itself included.

  int member() const { return device.task.value_or(0); }
};

struct Placement {
  std::vector<Segment> segments;  ///< Each after those that it imports from.
};

/// The trainers that form one replica. With too few, soft placement folds the tasks together and
/// strict placement throws.
int group_size(const Job& job, std::size_t trainers);

/// Cuts the graph. The result depends on `devices` only under `device: auto` within one task, so
/// that the trainers of a group always agree.
Placement place(const Model& model, const WorkerDevices& devices, int group);

struct Binding {
  PhysicalDevice device;
  std::string notice;  ///< What soft placement moved, if anything.
};

/// Where a worker runs one of its segments. Under strict placement a missing device throws.
Binding bind(const Model& model, const Segment& segment, const WorkerDevices& devices);

/// Floating-point operations of a training step, for one example.
double training_flops(const Model& model, NodeId id);

/// The balanced cut of `device: auto`: a device for each node.
std::vector<DeviceName> balance(const Model& model, const WorkerDevices& devices);

}  // namespace troupe
