#pragma once

#include "model/features/encoding.hpp"
#include "model/variables/variable.hpp"

namespace troupe {

/// How examples become the graph's two inputs: the deep part's matrix, and the linear part's
/// logits.
struct InputPlan {
  /// A feature's ids, looked up in a table.
  struct Lookup {
    std::size_t id_column;
    std::size_t table;
  };

  /// A feature's columns in the deep input.
  struct DeepPart {
    enum class Kind : std::uint8_t { numeric, embedding, indicator };
    Kind kind;
    std::string name;
    std::size_t feature;
    std::size_t source;  ///< Its first numeric column, its lookup, or its id column.
    std::size_t width;
    std::size_t variable = 0;
    std::size_t first = 0;
  };

  /// A feature's weights in the linear part.
  struct WidePart {
    std::size_t feature;
    std::size_t source;  ///< Its first numeric column, or its lookup.
    std::size_t count;   ///< Of numeric columns.
    std::size_t variable;
    std::size_t offset;  ///< In its table's row.
  };

  std::vector<TableSpec> tables;
  std::vector<Lookup> lookups;
  std::vector<DeepPart> deep;
  std::size_t deep_width = 0;

  std::size_t wide_units = 0;  ///< 0 if there is no linear part.
  std::vector<WidePart> wide_ids;
  std::vector<WidePart> wide_numbers;
  /// With a linear part, the last table has one row: its bias, then the numeric weights.
  std::size_t linear_table() const { return tables.size() - 1; }
};

/// Adds the tables' variables, under Estimator's names. `units` is the first head's logits.
InputPlan plan_input(const Encoding& encoding, std::size_t units, std::vector<Variable>& variables);

}  // namespace troupe
