#include "model/graph/engine.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/random.hpp"
#include "model/graph/memory_check.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t aligned_floats = 64;  // cuBLAS is fastest on 256-byte boundaries.
constexpr std::size_t most_small_floats = std::size_t{1} << 20U;

Matrix as_matrix(float* data, const Variable& variable) {
  const auto cols = static_cast<int>(variable.shape.back());
  return Matrix::packed(data, static_cast<int>(variable.size() / cols), cols);
}

Matrix rows_of(float* data, std::size_t width, RowRange rows) {
  if (data == nullptr) return {};
  return Matrix::packed(data + width * rows.first, rows.count, static_cast<int>(width));
}

}  // namespace

int micro_batch_count(int rows, int wanted) { return std::min(rows, wanted); }

RowRange micro_batch(int rows, int count, int index) {
  const auto edge = [&](std::int64_t at) { return static_cast<int>(rows * at / count); };
  return {edge(index), edge(index + 1) - edge(index)};
}

Engine::Engine(const Model& model, std::vector<NodeId> nodes, int most_rows, bool training,
               bool on_host, Measuring /*only*/)
    : model_(model),
      nodes_(std::move(nodes)),
      most_rows_(most_rows),
      training_(training),
      on_host_(on_host),
      tensors_(model.nodes.size()),
      slots_(model.variables.size()) {
  for (const NodeId id : nodes_) {
    const Node& node = model.nodes[id];
    tensors_[id].key = fingerprint(node.name());
    tensors_[id].layer = node.layer;
    tensors_[id].result = id;
    for (std::size_t v = node.first_variable; v < node.end_variable(); ++v) {
      variables_.push_back(v);
      slots_[v].offset = gradient_floats_;
      if (training && !model.variables[v].frozen)
        gradient_floats_ += round_up(model.variables[v].size(), aligned_floats);
    }
  }
  is_small_ = gradient_floats_ <= most_small_floats;
}

Engine::Engine(const Model& model, std::vector<NodeId> nodes, Device& device, int most_rows,
               bool training)
    : Engine(model, std::move(nodes), most_rows, training, device.is_host(), Measuring{}) {
  device_ = &device;
  const std::size_t bytes = memory_bytes(model, nodes_, most_rows, training, on_host_);
  if (training && on_host_) require_memory(model, segment_memory_need(model, nodes_, bytes));
  memory_ = device.allocate(bytes);
  float* next = memory_.floats();
  lay_out([&](std::size_t floats) {
    return std::exchange(next, next + round_up(floats, aligned_floats));
  });
  fuse_layers();
}

void Engine::fuse_layers() {
  std::vector<int> uses(model_.nodes.size());
  for (const Node& node : model_.nodes) {
    for (const NodeId input : node.inputs) ++uses[input];
  }
  for (const NodeId id : nodes_) {
    const auto& inputs = model_.nodes[id].inputs;
    Tensor& before = tensors_[inputs.front()];
    if (inputs.size() > 1 || uses[inputs.front()] > 1 || !before.layer) continue;
    if (auto both = before.layer->fused_with(*tensors_[id].layer, *device_)) {
      before.layer = std::move(both);
      before.result = id;
      tensors_[id].layer = nullptr;
    }
  }
}

std::size_t Engine::memory_bytes(const Model& model, const std::vector<NodeId>& nodes, int rows,
                                 bool training, bool on_host) {
  std::size_t total = 0;
  float placeholder = 0;
  Engine(model, nodes, rows, training, on_host, Measuring{}).lay_out([&](std::size_t floats) {
    total += round_up(floats, aligned_floats);
    return &placeholder;
  });
  return total * sizeof(float);
}

template <class Reserve>
void Engine::lay_out(Reserve reserve) {
  const auto rows = static_cast<std::size_t>(most_rows_);
  const auto give_memory = [&](NodeId id) {
    Tensor& tensor = tensors_[id];
    if (tensor.own_value != nullptr) return;
    const Node& node = model_.nodes[id];
    tensor.value = tensor.own_value = reserve(rows * node.width());
    if (training_ && node.needs_gradient) tensor.gradient = reserve(rows * node.width());
  };
  std::size_t workspace = 0;
  for (const NodeId id : nodes_) {
    const Declaration& declared = model_.nodes[id].declared;
    for (const NodeId input : model_.nodes[id].inputs) give_memory(input);
    give_memory(id);
    tensors_[id].kept = reserve(rows * declared.kept_per_row);
    const std::size_t per_row =
        std::max(declared.workspace_per_row, on_host_ ? 0 : declared.gpu_workspace_per_row);
    workspace = std::max(workspace, declared.workspace + rows * per_row);
  }
  workspace_ = reserve(workspace);
  device_key_ = reserve(2);
  if (!on_host_) device_gradients_ = reserve(gradient_floats_);
  // On the host these pages stay untouched unless a variable comes in pieces.
  for (const std::size_t v : variables_) slots_[v].own_values = reserve(model_.variables[v].size());
}

void Engine::set_values(std::size_t variable, std::size_t first, Buffer values) {
  auto& pieces = slots_[variable].pieces;
  const auto found = std::ranges::find(pieces, first, &Piece::first);
  (found == pieces.end() ? pieces.emplace_back() : *found) = {first, std::move(values), true};
}

void Engine::release_values() {
  for (const std::size_t v : variables_) {
    if (!model_.variables[v].frozen) slots_[v].pieces.clear();
  }
}

void Engine::load_variables(const Node& node) {
  for (std::size_t v = node.first_variable; v < node.end_variable(); ++v) {
    VariableSlot& slot = slots_[v];
    const bool in_place = on_host_ && slot.pieces.size() == 1;
    slot.values = in_place ? slot.pieces.front().values.floats() : slot.own_values;
    for (Piece& piece : slot.pieces) {
      if (std::exchange(piece.is_new, false) && !in_place) {
        device_->upload(slot.values + piece.first, piece.values.data(), piece.values.bytes());
      }
    }
  }
}

void Engine::begin(int rows, std::uint64_t key, float* gradients) {
  rows_ = rows;
  key_ = key;
  host_gradients_ = gradients;
  spares_used_ = 0;
  for (Tensor& tensor : tensors_) tensor.has_gradient = false;
  if (training_) device_->upload(device_key_, &key_, sizeof key_);
}

void Engine::set_input(NodeId node, RowRange rows, const float* values) {
  Tensor& tensor = tensors_[node];
  const bool in_place = on_host_ && rows.count == rows_;
  tensor.value = in_place ? const_cast<float*>(values) : tensor.own_value;
  const Matrix to = value(node, rows);
  if (!in_place) device_->upload(to.data, values, to.size() * sizeof(float));
}

Matrix Engine::value(NodeId node, RowRange rows) const {
  return rows_of(tensors_[node].value, model_.nodes[node].width(), rows);
}

Matrix Engine::gradient(NodeId node, RowRange rows) const {
  return rows_of(tensors_[node].gradient, model_.nodes[node].width(), rows);
}

Pass Engine::make_pass(NodeId id, RowRange rows, bool backward) {
  const Node& node = model_.nodes[id];
  inputs_.clear();
  input_gradients_.clear();
  for (const NodeId input : node.inputs) {
    inputs_.push_back(value(input, rows));
    if (!backward) continue;
    input_gradients_.push_back(
        {gradient(input, rows), std::exchange(tensors_[input].has_gradient, true)});
  }
  values_.clear();
  variable_gradients_.clear();
  float* gradients = on_host_ ? host_gradients_ : device_gradients_;
  for (std::size_t v = node.first_variable; v < node.end_variable(); ++v) {
    const Variable& variable = model_.variables[v];
    values_.push_back(as_matrix(slots_[v].values, variable));
    const bool wanted = training_ && !variable.frozen;
    variable_gradients_.push_back(
        {wanted ? as_matrix(gradients + slots_[v].offset, variable) : Matrix(), rows.first > 0});
  }
  const NodeId result = tensors_[id].result;
  return {*device_,
          training_,
          rows.first,
          rows_,
          reinterpret_cast<const std::uint64_t*>(device_key_),
          tensors_[id].key,
          node.declared.inputs,
          inputs_,
          values_,
          value(result, rows),
          rows_of(tensors_[result].kept, model_.nodes[result].declared.kept_per_row, rows),
          workspace_,
          gradient(result, rows),
          input_gradients_,
          variable_gradients_};
}

std::uint64_t Engine::work_key(RowRange rows, bool backward) const {
  return random_bits(random_bits(random_bits(rows_, rows.first), rows.count), backward ? 1 : 0);
}

void Engine::forward(RowRange rows) {
  const auto run = [&](NodeId id) {
    if (tensors_[id].layer) tensors_[id].layer->forward(make_pass(id, rows, false));
  };
  // A large layer's weights travel while the layer before it computes.
  for (const NodeId id : nodes_) {
    load_variables(model_.nodes[id]);
    if (!is_small_) run(id);
  }
  if (is_small_)
    device_->repeat(work_key(rows, false), [&] { std::ranges::for_each(nodes_, run); });
}

void Engine::add_gradient(NodeId node, RowRange rows, const float* from) {
  const Matrix to = gradient(node, rows);
  const std::size_t bytes = to.size() * sizeof(float);
  if (!std::exchange(tensors_[node].has_gradient, true))
    return device_->upload(to.data, from, bytes);
  auto* addend = const_cast<float*>(from);
  if (!on_host_) {
    if (spares_used_ == spares_.size()) spares_.emplace_back();
    Buffer& spare = spares_[spares_used_++];
    if (spare.bytes() < bytes) spare = device_->allocate(bytes);
    device_->upload(addend = spare.floats(), from, bytes);
  }
  device_->run(ops::Copy{{to, true}, Matrix::packed(addend, to.rows, to.cols)});
}

void Engine::save_gradients(const Node& node) {
  for (std::size_t v = node.first_variable; v < node.end_variable(); ++v) {
    if (model_.variables[v].frozen) continue;
    device_->download(host_gradients_ + slots_[v].offset, device_gradients_ + slots_[v].offset,
                      model_.variables[v].size() * sizeof(float));
  }
}

void Engine::backward(RowRange rows) {
  const bool saves = !on_host_ && rows.first + rows.count == rows_;
  const auto run_all = [&] {
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) {
      const Node& node = model_.nodes[*id];
      if (!node.needs_gradient || !tensors_[*id].layer) continue;
      tensors_[*id].layer->backward(make_pass(*id, rows, true));
      if (saves && !is_small_) save_gradients(node);
    }
  };
  is_small_ ? device_->repeat(work_key(rows, true), run_all) : run_all();
  if (saves && is_small_ && gradient_floats_ > 0) {
    device_->download(host_gradients_, device_gradients_, gradient_floats_ * sizeof(float));
  }
  for (Tensor& tensor : tensors_) tensor.has_gradient = false;
}

std::optional<double> Engine::finish(BufferPool& pool) {
  std::optional<double> loss;
  for (const NodeId id : nodes_) {
    if (!model_.nodes[id].is_loss) continue;
    const Buffer copy = on_host_ ? Buffer() : pool.take_floats(rows_);
    if (!on_host_) device_->download(copy.data(), tensors_[id].value, copy.bytes());
    device_->wait();
    const float* shares = on_host_ ? tensors_[id].value : copy.floats();
    loss = loss.value_or(0) +
           std::accumulate(shares, shares + rows_, 0.0) * model_.nodes[id].loss_unit;
  }
  device_->wait();
  return loss;
}

}  // namespace troupe
