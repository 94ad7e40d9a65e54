#pragma once

#include "kernels/matrix.hpp"
#include "kernels/thread_team.hpp"
#include "model/features/id_index.hpp"
#include "model/graph/model.hpp"
#include "model/input/examples.hpp"

namespace troupe {

/// Rows of all tables that one ps holds, table after table.
struct RowRequest {
  std::vector<std::uint32_t> counts;
  std::vector<std::uint64_t> ids;
  std::size_t floats = 0;  ///< In their weights, and so in their gradients.
};

/// One batch between its examples and the graph: which distinct rows it needs from each ps, how
/// they and its numbers make the graph's sources, and how the gradients find their way back.
/// Its memory is reused from batch to batch.
class InputLayer {
 public:
  InputLayer(const Model& model, ThreadTeam& team, std::size_t ps_count);

  Batch& batch() { return batch_; }
  int rows() const { return static_cast<int>(batch_.rows.size()); }

  /// Finds the distinct rows of the batch.
  void plan();
  const RowRequest& request(std::size_t ps) const { return requests_[ps]; }

  /// One pointer for each ps, to the weights or the gradients of its request.
  using RowMemory = std::span<float* const>;

  /// Fills a source node's value for the batch.
  void fill(NodeId source, RowMemory weights, const Matrix& out) const;
  /// Adds a source's gradient to the rows' gradients.
  void scatter(NodeId source, const Matrix& gradient, RowMemory gradients) const;
  /// Of the rows' gradients, summed in an order that does not depend on the number of ps.
  double squared_norm(RowMemory gradients) const;
  /// The linear part's first bias, if there is one.
  std::optional<float> bias(RowMemory weights) const;

 private:
  struct Place {
    std::uint32_t ps;
    std::uint32_t offset;
  };

  struct Table {
    std::vector<std::size_t> lookups;
    IdIndex distinct;
    std::vector<Place> places;
  };

  /// The distinct rows that each example of the batch uses in one lookup.
  struct Uses {
    std::vector<std::uint32_t> starts;
    std::vector<std::uint32_t> rows;
  };

  void find_distinct(Table& table);
  /// Visits each id of some examples: the example, its table row, and its share of the result.
  template <class Visit>
  void each_use(std::size_t lookup, Combiner combiner, int first, int end, RowMemory memory,
                Visit visit) const;
  float* linear_row(RowMemory memory) const;
  void fill_deep(RowMemory weights, const Matrix& out, int first, int end) const;
  void fill_wide(RowMemory weights, const Matrix& out, int first, int end) const;
  void scatter_wide(const Matrix& gradient, RowMemory gradients) const;
  void scatter_embedding(const InputPlan::DeepPart& part, const Matrix& gradient,
                         RowMemory gradients) const;

  const Model& model_;
  const InputPlan& plan_;
  ThreadTeam& team_;
  std::vector<InputPlan::DeepPart> deep_;  // With neighbouring numbers joined into one run.
  Batch batch_;
  std::vector<Table> tables_;
  std::vector<Uses> uses_;
  std::vector<RowRequest> requests_;
};

}  // namespace troupe
