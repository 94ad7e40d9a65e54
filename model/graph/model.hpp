#pragma once

#include <map>

#include "model/features/input_plan.hpp"
#include "model/graph/head.hpp"
#include "model/job/default_optimizers.hpp"
#include "model/job/job.hpp"

namespace troupe {

using NodeId = std::size_t;

/// A layer in the graph, or with no layer one of the graph's sources.
struct Node {
  Declaration declared;
  std::shared_ptr<const Layer> layer;
  std::vector<NodeId> inputs;
  Shape shape;
  std::size_t first_variable = 0;
  std::string device;
  bool needs_gradient = false;
  bool is_loss = false;
  double loss_unit = 1;

  const std::string& name() const { return declared.name; }
  int width() const { return static_cast<int>(element_count(shape)); }
  std::size_t end_variable() const { return first_variable + declared.variables.size(); }
};

struct ModelHead {
  std::shared_ptr<const Head> head;
  NodeId logits;
};

/// A job's network, once the data has settled its shapes. Immutable.
struct Model {
  // The sources come first: these two, then each head's labels and weights.
  static constexpr NodeId deep_input = 0;
  static constexpr NodeId wide_input = 1;
  static constexpr NodeId first_labels = 2;

  /// The job must outlive it. Throws an InputError if the layers do not fit together.
  Model(const Job& its_job, Encoding its_encoding,
        std::string its_default_optimizers = plain_adagrad_optimizers);

  const Job& job;
  Encoding encoding;
  std::string default_optimizers;  ///< See Recipe.
  Optimizers optimizers;           ///< With those filled in.
  InputPlan input;
  std::vector<Node> nodes;  ///< Each after its inputs.
  std::vector<ModelHead> heads;
  std::vector<Variable> variables;  ///< Those of the tables, then those of the layers.
  std::size_t first_dense_variable = 0;

  NodeId first_layer() const { return first_labels + job.model.heads.size(); }
  /// With several heads, what follows the names of this one's metrics and outputs.
  std::string head_suffix(std::size_t head) const {
    return heads.size() > 1 ? "/" + job.model.heads[head].name : "";
  }
  /// The table that holds a variable, and its part there; nothing for a layer's variable.
  std::optional<std::pair<std::size_t, TableSpec::Part>> find_part(std::size_t variable) const;
  /// `replicas` is the batches in a step.
  OptimizerSpec optimizer_of(std::size_t variable, std::size_t replicas) const;
  /// In words, all that a checkpoint must agree with.
  std::map<std::string, std::string> signature() const;

 private:
  std::vector<std::pair<std::size_t, TableSpec::Part>> parts_;  // By variable.
};

/// In words, what the job itself says of its features and labels.
std::map<std::string, std::string> input_signature(const Job& job);

}  // namespace troupe
