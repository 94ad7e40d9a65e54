#pragma once

#include <map>

#include "actors/runtime/platform.hpp"
#include "model/graph/engine.hpp"
#include "model/graph/placement.hpp"
#include "schema/convert.hpp"

namespace troupe {

/// One batch on its way through one segment: micro-batches go forward as their inputs arrive and
/// backward as their gradients do, backward first. It knows nothing of the ps.
class Pipeline {
 public:
  using Send = FunctionRef<void(std::size_t segment, bool backward, Message)>;

  struct Result {
    std::optional<double> loss;
    Buffer gradients;  ///< As the engine lays them out.
    std::vector<std::pair<NodeId, Buffer>> source_gradients;
    std::string summaries;
  };

  /// `direct` marks the segments whose device can copy from this one's.
  Pipeline(const Model& model, const Segment& segment, std::vector<bool> direct, Device& device,
           Platform& platform, BufferPool& pool);

  Engine& engine() { return engine_; }

  /// Takes a Run. It abandons any earlier batch.
  void begin(const Message& message);
  void abandon();
  /// Takes a Flow, which may come before its Run.
  void accept(std::size_t from, const Message& message);

  bool can_advance() const { return backward_is_ready() || forward_is_ready(); }
  /// Makes one pass over one micro-batch.
  void advance(Send send);
  bool is_complete() const { return backward_done_ == micro_batches_; }
  bool is_split() const { return micro_batches_ > 1; }
  Result finish();

 private:
  struct FlowKey {
    Ticket ticket;
    bool backward;
    int micro_batch;
    std::size_t segment;

    auto operator<=>(const FlowKey&) const = default;
  };

  /// The nodes that pass between this segment and another, in order.
  using Edges = std::map<std::size_t, std::vector<NodeId>>;

  bool has_all(const Edges& edges, bool backward, int micro_batch) const;
  bool forward_is_ready() const;
  bool backward_is_ready() const;
  void take_in(const Edges& edges, bool backward, int micro_batch, RowRange rows);
  void send_out(const Edges& edges, bool backward, int micro_batch, RowRange rows, Send send);
  Buffer to_host(const Matrix& values);

  const Model& model_;
  const Segment& segment_;
  std::vector<bool> direct_;
  Device& device_;
  Platform& platform_;
  BufferPool& pool_;
  Engine engine_;
  Edges inputs_, outputs_, gradients_in_, gradients_out_;
  double flops_per_row_ = 0;

  Ticket ticket_;
  int rows_ = 0;
  bool summarize_ = false;
  int micro_batches_ = 0;
  int forward_done_ = 0;
  int backward_done_ = 0;
  Buffer gradients_;
  std::vector<Buffer> held_;  // What the device may still be reading.
  std::map<FlowKey, std::vector<Buffer>> arrived_;
};

}  // namespace troupe
