#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/input/column.hpp"

namespace troupe {

/// How files that are streamed are shuffled. Checkpoints hold these numbers.
enum class ReadOrder : std::uint8_t {
  spread,  ///< Each window has pieces from all over the data.
  blocks,  ///< Blocks of plain CSV come in random order, and other files from their start.
};

/// What a job says about reading files of records.
struct RecordOptions {
  std::vector<std::string> columns;
  std::optional<bool> header;
  char separator = 0;
  char decimal = 0;
  DateOrder date_order = DateOrder::unknown;
  std::optional<std::vector<std::string>> missing;
  bool skip_bad_rows = false;
  std::optional<double> max_skipped_share;
  std::optional<bool> skip_totals;
};

}  // namespace troupe
