#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/buffer.hpp"

namespace troupe {

/// Decoded rows, ready to be gathered into batches.
struct Examples {
  std::size_t rows = 0;
  std::size_t skipped_rows = 0;

  std::size_t numeric_width = 0;
  std::vector<float> numeric;  ///< Scaled already.
  Buffer pixels;               ///< In place of `numeric`: bytes that stand for 0 to 1.

  std::size_t label_width = 0;
  std::vector<float> labels;  ///< One for each head, then the example's weight.

  std::size_t id_columns = 0;
  std::vector<std::uint32_t> id_starts{0};
  std::vector<std::uint64_t> ids;

  void append(const Examples& part);
  std::span<const std::uint64_t> ids_at(std::size_t row, std::size_t column) const {
    const std::size_t cell = row * id_columns + column;
    return {ids.data() + id_starts[cell], ids.data() + id_starts[cell + 1]};
  }
  const float* labels_at(std::size_t row) const { return &labels[row * label_width]; }
};

struct RowRef {
  const Examples* examples;
  std::size_t index;
};

struct Batch {
  std::vector<RowRef> rows;
  std::vector<std::shared_ptr<const Examples>> owners;

  void clear() {
    rows.clear();
    owners.clear();
  }
};

}  // namespace troupe
