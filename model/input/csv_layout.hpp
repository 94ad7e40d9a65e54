#pragma once

#include "model/input/csv_syntax.hpp"
#include "model/input/record_format.hpp"

namespace troupe {

/// What the start of a CSV file tells about the rest.
struct CsvLayout {
  CsvSyntax syntax;
  Decimal decimal = Decimal::point;
  std::size_t first_record = 0;  ///< After any byte-order mark, title and header.
  std::vector<std::string> columns;
  std::vector<std::size_t> positions;  ///< Of the wanted columns.
  std::vector<std::string> header;     ///< As the file has it; none if it has none.
  /// For each column: the mean size of its first numbers, or NaN if it holds text.
  std::vector<double> usual_sizes;
};

CsvLayout detect_csv_layout(const std::string& path, std::string_view head, bool is_whole,
                            const RecordOptions& options, const ColumnRequest& request);

}  // namespace troupe
