#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/buffer.hpp"
#include "model/input/tally.hpp"

namespace troupe {

/// Decoded rows, ready to be gathered into batches.
struct Examples {
  std::size_t rows = 0;
  Tally tally;

  std::size_t numeric_width = 0;
  std::vector<float> numeric;  ///< Scaled already.
  Buffer pixels;               ///< In place of `numeric`: bytes that stand for 0 to 1.

  std::size_t label_width = 0;
  /// One for each head, which is NaN if the row lacks it, and then the example's weight.
  std::vector<float> labels;

  std::size_t id_columns = 0;
  std::vector<std::uint32_t> id_starts{0};
  std::vector<std::uint64_t> ids;

  std::vector<std::string> kept;  ///< The cells that a prediction carries along, row after row.

  void append(const Examples& part);
  /// Throws an InputError once `id_starts` could overflow.
  static void require_ids_fit(std::size_t count);
  /// A copy of some rows, without their tally or kept cells.
  Examples select(std::span<const std::uint32_t> chosen) const;
  std::size_t memory_bytes() const;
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
