#include "model/graph/memory_check.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();
/// A smaller need is not worth asking the system about: a simulation has thousands.
constexpr double max_unchecked_bytes = 32e6;
/// Left free for the stacks and heaps of the threads that read, save and evaluate.
constexpr double spare_address_bytes = 200e6;
/// The fewest rows that an evaluation computes at once, whatever the batch size.
constexpr double evaluation_rows = 16;
/// A BufferPool rounds sizes up by as much as a quarter.
constexpr double pool_rounding = 1.25;
/// What a ps keeps for each batch of a sync step and each variable, beside the gradient.
constexpr double bytes_per_pending_batch = 128;

double resource_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? unlimited : static_cast<double>(limit.rlim_cur);
}

/// The file holds "max" if there is no limit.
double container_limit() {
  std::ifstream file("/sys/fs/cgroup/memory.max");
  double bytes = 0;
  file >> bytes;
  return file ? bytes : unlimited;
}

double bytes_of_floats(std::size_t count) { return sizeof(float) * static_cast<double>(count); }

/// The optimizer's floats for each weight of a variable.
double slots_of(const Model& model, std::size_t variable) {
  return static_cast<double>(model.optimizer_of(variable, 1).formula->slots().size());
}

/// The table rows that a batch uses, if each of its cells holds one id and no two are the same.
double batch_row_bytes(const Model& model) {
  const std::vector<TableSpec>& tables = model.input.tables;
  std::vector<std::uint64_t> ids(tables.size());
  for (const auto& lookup : model.input.lookups) ids[lookup.table] += model.job.train.batch_size;
  double bytes = 0;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    std::uint64_t rows = std::max<std::uint64_t>(ids[t], 1);
    if (tables[t].rows > 0) rows = std::min(rows, tables[t].rows);
    bytes += static_cast<double>(rows) * bytes_of_floats(tables[t].width());
  }
  return bytes;
}

/// The batches of a sync step that have rows, and so a gradient that a ps must keep.
double gradients_per_step(const Model& model, std::size_t replicas) {
  const auto all = static_cast<double>(replicas);
  if (model.encoding.rows == 0) return all;
  const double batches = static_cast<double>(model.encoding.rows) / model.job.train.batch_size;
  return std::min(all, std::ceil(batches));
}

std::string describe_largest(const Model& model) {
  const Node& widest = *std::ranges::max_element(model.nodes, {}, &Node::width);
  std::string text = fmt::format("The widest layer is `{}`, with {} values for each row",
                                 widest.name(), widest.width());
  const auto dense = std::span(model.variables).subspan(model.first_dense_variable);
  if (dense.empty()) return text;
  const Variable& largest = *std::ranges::max_element(dense, {}, &Variable::size);
  return fmt::format("{}, and the largest variable is `{}`, {}", text, largest.name,
                     shape_text(largest.shape));
}

[[noreturn]] void refuse(const Model& model, double needed, double left, std::string_view limit) {
  throw InputError(
      "training needs about {} more memory, but {} leaves this process {}. {}. Make the model "
      "smaller, lower `train.batch_size` or `train.replicas`, or spread it over more tasks",
      bytes_text(needed), limit, bytes_text(std::max(left, 0.0)), describe_largest(model));
}

}  // namespace

MemoryRoom MemoryRoom::of_this_process() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const auto page_bytes = static_cast<double>(sysconf(_SC_PAGESIZE));

  struct sysinfo machine {};
  const bool is_known = sysinfo(&machine) == 0;
  const double ram =
      is_known ? static_cast<double>(machine.totalram) * machine.mem_unit : unlimited;
  const double swap = static_cast<double>(machine.totalswap) * machine.mem_unit;
  const double address_space = std::min(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
  return {.resident_bytes = std::min(ram, container_limit()) + swap - resident_pages * page_bytes,
          .mapped_bytes = address_space - mapped_pages * page_bytes - spare_address_bytes};
}

MemoryNeed shard_memory_need(const Model& model, std::size_t ps_count, std::size_t replicas) {
  double weights = 0;
  double state = 0;
  double trained = 0;
  for (std::size_t v = model.first_dense_variable; v < model.variables.size(); ++v) {
    const double bytes = bytes_of_floats(model.variables[v].size());
    weights += bytes;
    state += bytes * slots_of(model, v);
    if (!model.variables[v].frozen) trained += bytes;
  }
  double row_slots = 0;
  for (std::size_t v = 0; v < model.first_dense_variable; ++v) {
    row_slots = std::max(row_slots, slots_of(model, v));
  }
  const double gradients = gradients_per_step(model, replicas);
  const auto units = static_cast<double>(model.variables.size() - model.first_dense_variable + 1);
  const double pending = bytes_per_pending_batch * units * static_cast<double>(replicas);
  const double resident = weights + state + trained * gradients + pending;
  // A row is held with its state, and also sent, and its gradients are received and summed.
  const double rows = batch_row_bytes(model) * (3 + row_slots + gradients);
  // What a message or a checkpoint still holds is updated in a copy.
  const double mapped = pool_rounding * (resident + trained + state + rows);
  const auto shards = static_cast<double>(ps_count);
  return {.resident_bytes = resident / shards, .mapped_bytes = mapped / shards};
}

MemoryNeed segment_memory_need(const Model& model, const std::vector<NodeId>& nodes,
                               std::size_t engine_bytes) {
  double weights = 0;
  double evaluation = 0;
  bool reads_features = false;
  for (const NodeId id : nodes) {
    const Node& node = model.nodes[id];
    for (const Variable& variable : node.declared.variables) {
      weights += bytes_of_floats(variable.size());
    }
    evaluation += evaluation_rows * bytes_of_floats(node.width());
    for (const NodeId input : node.inputs) {
      if (input < Model::first_labels) reads_features = true;
    }
  }
  double input = 0;
  if (reads_features) {
    const std::size_t width = model.input.deep_width + model.input.wide_units;
    input = bytes_of_floats(width) * model.job.train.batch_size + batch_row_bytes(model);
  }
  // The engine has room for the weights once. Beside it come their gradients, the values that a ps
  // sends, and an evaluation's copy; and the input of two batches, each with its gradients.
  const auto engine = static_cast<double>(engine_bytes);
  return {.resident_bytes = engine,
          .mapped_bytes = engine + evaluation + pool_rounding * (3 * weights + 4 * input)};
}

void require_memory(const Model& model, const MemoryNeed& need, const MemoryRoom& room) {
  if (need.resident_bytes > room.resident_bytes) {
    refuse(model, need.resident_bytes, room.resident_bytes, "the machine");
  }
  if (need.mapped_bytes > room.mapped_bytes) {
    refuse(model, need.mapped_bytes, room.mapped_bytes, "`ulimit`");
  }
}

void require_memory(const Model& model, const MemoryNeed& need) {
  if (need.mapped_bytes <= max_unchecked_bytes) return;
  require_memory(model, need, MemoryRoom::of_this_process());
}

}  // namespace troupe
