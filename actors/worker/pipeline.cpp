#include "actors/worker/pipeline.hpp"

#include <algorithm>

#include "model/results/events.hpp"

namespace troupe {
namespace {

constexpr double forward_share = 1.0 / 3;

}  // namespace

Pipeline::Pipeline(const Model& model, const Segment& segment, std::vector<bool> direct,
                   Device& device, Platform& platform, BufferPool& pool)
    : model_(model),
      segment_(segment),
      direct_(std::move(direct)),
      device_(device),
      platform_(platform),
      pool_(pool),
      engine_(model, segment.nodes, device, model.job.train.batch_size, true) {
  const auto sort_out = [&](const std::vector<Crossing>& crossings, Edges& values,
                            Edges& gradients) {
    for (const auto [node, other] : crossings) {
      values[other].push_back(node);
      if (model.nodes[node].needs_gradient) gradients[other].push_back(node);
    }
  };
  sort_out(segment.imports, inputs_, gradients_out_);
  sort_out(segment.exports, outputs_, gradients_in_);
  for (const NodeId node : segment.nodes) flops_per_row_ += training_flops(model, node);
}

void Pipeline::abandon() {
  device_.wait();
  held_.clear();
  gradients_ = {};
  micro_batches_ = forward_done_ = backward_done_ = 0;
}

void Pipeline::begin(const Message& message) {
  const auto run = message.root().getRun();
  const std::size_t rows = run.getBatch().getRows();
  expect(std::cmp_less_equal(rows, model_.job.train.batch_size) &&
             run.getSources().size() == (rows == 0 ? 0 : segment_.sources.size()),
         "a batch has too many rows, or the wrong sources");
  abandon();
  for (unsigned i = 0; i < run.getSources().size(); ++i) {
    held_.push_back(floats_of(message, run.getSources()[i],
                              rows * model_.nodes[segment_.sources[i]].width(), pool_));
  }
  ticket_ = from_wire(run.getTicket());
  std::erase_if(arrived_, [&](const auto& entry) {
    return entry.first.ticket.generation != ticket_.generation || entry.first.ticket < ticket_;
  });
  rows_ = static_cast<int>(rows);
  summarize_ = run.getSummarize();
  micro_batches_ = micro_batch_count(rows_, model_.job.train.micro_batches);
  if (rows == 0) return;
  gradients_ = pool_.take_floats(engine_.gradient_floats());
  engine_.begin(rows_, run.getKey(), gradients_.floats());
  for (std::size_t i = 0; i < held_.size(); ++i)
    engine_.set_input(segment_.sources[i], {0, rows_}, held_[i].floats());
}

void Pipeline::accept(std::size_t from, const Message& message) {
  const auto flow = message.root().getFlow();
  const Edges& edges = flow.getBackward() ? gradients_in_ : inputs_;
  const auto edge = edges.find(from);
  const std::size_t most_waiting =
      4 * (inputs_.size() + gradients_in_.size()) * model_.job.train.micro_batches;
  expect(edge != edges.end() && std::cmp_less(flow.getMicroBatch(), model_.job.train.micro_batches),
         "activations come from the wrong segment");
  std::vector<Buffer> tensors(message.device_tensors().begin(), message.device_tensors().end());
  for (const auto tensor : flow.getTensors()) tensors.push_back(message.hold(tensor.getData()));
  expect(tensors.size() == edge->second.size(), "there are too few or too many activations");
  if (arrived_.size() >= most_waiting) arrived_.erase(arrived_.begin());
  arrived_[{from_wire(flow.getTicket()), flow.getBackward(), static_cast<int>(flow.getMicroBatch()),
            from}] = std::move(tensors);
}

bool Pipeline::has_all(const Edges& edges, bool backward, int micro_batch) const {
  return std::ranges::all_of(edges, [&](const auto& edge) {
    return arrived_.contains({ticket_, backward, micro_batch, edge.first});
  });
}

bool Pipeline::forward_is_ready() const {
  // Running further ahead than the pipeline is deep would only delay the backward passes.
  return forward_done_ < micro_batches_ && forward_done_ - backward_done_ <= segment_.depth &&
         has_all(inputs_, false, forward_done_);
}

bool Pipeline::backward_is_ready() const {
  return backward_done_ < forward_done_ && has_all(gradients_in_, true, backward_done_);
}

void Pipeline::take_in(const Edges& edges, bool backward, int micro_batch, RowRange rows) {
  for (const auto& [other, nodes] : edges) {
    const auto tensors =
        std::move(arrived_.extract({ticket_, backward, micro_batch, other}).mapped());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      expect(tensors[i].bytes() == sizeof(float) * rows.count * model_.nodes[nodes[i]].width(),
             "an activation has the wrong size");
      const float* values = held_.emplace_back(tensors[i]).floats();
      backward ? engine_.add_gradient(nodes[i], rows, values)
               : engine_.set_input(nodes[i], rows, values);
    }
  }
}

Buffer Pipeline::to_host(const Matrix& values) {
  Buffer copy = pool_.take_floats(values.size());
  device_.download(copy.data(), values.data, copy.bytes());
  return copy;
}

void Pipeline::send_out(const Edges& edges, bool backward, int micro_batch, RowRange rows,
                        Send send) {
  for (const auto& [other, nodes] : edges) {
    std::vector<Buffer> tensors;
    for (const NodeId node : nodes) {
      const Matrix values = backward ? engine_.gradient(node, rows) : engine_.value(node, rows);
      tensors.push_back(direct_[other] ? engine_.share(values) : to_host(values));
    }
    device_.wait();
    MessageBuilder message(pool_);
    auto flow = message->initFlow();
    to_wire(ticket_, flow.initTicket());
    flow.setMicroBatch(micro_batch);
    flow.setBackward(backward);
    auto list = flow.initTensors(direct_[other] ? 0 : static_cast<unsigned>(nodes.size()));
    for (unsigned i = 0; i < nodes.size(); ++i) {
      direct_[other] ? message.add_device_tensor(tensors[i])
                     : to_wire(message, nodes[i], tensors[i], list[i]);
    }
    send(other, backward, message.finish());
  }
}

void Pipeline::advance(Send send) {
  const bool backward = backward_is_ready();
  int& done = backward ? backward_done_ : forward_done_;
  const RowRange rows = micro_batch(rows_, micro_batches_, done);
  take_in(backward ? gradients_in_ : inputs_, backward, done, rows);
  backward ? engine_.backward(rows) : engine_.forward(rows);
  platform_.account(Effort::flops,
                    flops_per_row_ * rows.count * (backward ? 1 - forward_share : forward_share));
  send_out(backward ? gradients_out_ : outputs_, backward, done, rows, send);
  ++done;
}

Pipeline::Result Pipeline::finish() {
  Result result;
  if (rows_ == 0) return result;
  const RowRange all{0, rows_};
  for (const NodeId source : segment_.sources) {
    if (model_.nodes[source].needs_gradient)
      result.source_gradients.emplace_back(source, to_host(engine_.gradient(source, all)));
  }
  std::vector<std::pair<std::string, Buffer>> outputs;
  for (const NodeId id : summarize_ ? std::span(segment_.nodes) : std::span<const NodeId>()) {
    const Node& node = model_.nodes[id];
    const bool takes_wide = std::ranges::count(node.inputs, Model::wide_input) > 0;
    if (takes_wide) outputs.emplace_back("linear", to_host(engine_.value(Model::wide_input, all)));
    if (!node.declared.variables.empty() && engine_.has_value(id))
      outputs.emplace_back(node.name(), to_host(engine_.value(id, all)));
  }
  result.loss = engine_.finish(pool_);
  for (const auto& [name, values] : outputs)
    result.summaries += summary::activations(name, values.as<float>());
  result.gradients = std::move(gradients_);
  abandon();
  return result;
}

}  // namespace troupe
