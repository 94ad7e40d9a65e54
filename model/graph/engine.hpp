#pragma once

#include <optional>

#include "model/graph/model.hpp"

namespace troupe {

struct RowRange {
  int first;
  int count;
};

/// Micro-batch `index` of `count`; a batch with too few rows has fewer.
RowRange micro_batch(int rows, int count, int index);
int micro_batch_count(int rows, int wanted);

/// Runs some of a model's nodes on one device. All memory is set aside at the start, for a whole
/// batch; a micro-batch is a range of its rows. Memory that is passed in must stay as it is until
/// the device's `wait`, and on the host until the batch is done, as it may be used in place.
class Engine {
 public:
  /// `nodes` are in the model's order.
  Engine(const Model& model, std::vector<NodeId> nodes, Device& device, int most_rows,
         bool training);

  /// What a device must hold to run these nodes.
  static std::size_t memory_bytes(const Model& model, const std::vector<NodeId>& nodes, int rows,
                                  bool training, bool on_host);

  /// The layers' variables, and where each one's gradient is in the memory given to `begin`.
  const std::vector<std::size_t>& variables() const { return variables_; }
  std::size_t gradient_offset(std::size_t variable) const { return slots_[variable].offset; }
  std::size_t gradient_floats() const { return gradient_floats_; }

  /// Gives a variable, or a stretch of one, new values. It keeps the buffer until it gets others.
  void set_values(std::size_t variable, std::size_t first, Buffer values);
  /// Lets go of values that `set_values` will replace, so that their owner may reuse the memory.
  void release_values();

  /// Starts a batch. The variables' gradients will be in `gradients`, on the host.
  void begin(int rows, std::uint64_t key, float* gradients);

  bool uses(NodeId node) const { return tensors_[node].own_value != nullptr; }
  /// Supplies rows of a node that runs elsewhere.
  void set_input(NodeId node, RowRange rows, const float* values);
  void forward(RowRange rows);
  /// Supplies a gradient from a consumer that runs elsewhere. Call it in the same order each time.
  void add_gradient(NodeId node, RowRange rows, const float* from);
  void backward(RowRange rows);

  /// False for a node that is fused with the next, and leaves no value.
  bool has_value(NodeId node) const { return tensors_[node].result == node; }
  /// In device memory.
  Matrix value(NodeId node, RowRange rows) const;
  Matrix gradient(NodeId node, RowRange rows) const;
  /// Keeps one of those alive for another device to copy.
  Buffer share(const Matrix& part) const {
    return memory_.float_slice(part.data - memory_.floats(), part.size());
  }

  /// Waits for the batch, and returns its loss, if any head's is here.
  std::optional<double> finish(BufferPool& pool);

 private:
  struct Tensor {
    float* value = nullptr;
    float* own_value = nullptr;
    float* gradient = nullptr;
    float* kept = nullptr;
    bool has_gradient = false;  ///< In the backward pass under way.
    std::uint64_t key = 0;
    /// Null if the node before does this one's work too; that one then has the two as one layer.
    std::shared_ptr<const Layer> layer;
    NodeId result = 0;  ///< The node whose value its layer writes.
  };

  struct Piece {
    std::size_t first;
    Buffer values;
    bool is_new;
  };

  struct VariableSlot {
    std::size_t offset = 0;
    float* values = nullptr;
    float* own_values = nullptr;
    std::vector<Piece> pieces;
  };

  template <class Reserve>
  void lay_out(Reserve reserve);
  void fuse_layers();
  void load_variables(const Node& node);
  void save_gradients(const Node& node);
  Pass make_pass(NodeId id, RowRange rows, bool backward);
  std::uint64_t work_key(RowRange rows, bool backward) const;

  struct Measuring {};
  Engine(const Model& model, std::vector<NodeId> nodes, int most_rows, bool training, bool on_host,
         Measuring);

  const Model& model_;
  std::vector<NodeId> nodes_;
  Device* device_ = nullptr;
  int most_rows_;
  bool training_;
  bool on_host_;
  bool is_small_ = false;  ///< Launches then cost more than copies, so each pass is replayed whole.

  Buffer memory_;
  std::vector<Tensor> tensors_;
  std::vector<std::size_t> variables_;
  std::vector<VariableSlot> slots_;
  std::size_t gradient_floats_ = 0;
  float* workspace_ = nullptr;
  float* device_gradients_ = nullptr;
  float* device_key_ = nullptr;
  std::vector<Buffer> spares_;
  std::size_t spares_used_ = 0;

  int rows_ = 0;
  std::uint64_t key_ = 0;
  float* host_gradients_ = nullptr;
  std::vector<Matrix> inputs_, values_;
  std::vector<Target> input_gradients_, variable_gradients_;
};

}  // namespace troupe
