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
};

CsvLayout detect_csv_layout(const std::string& path, std::string_view head, bool is_whole,
                            const RecordOptions& options, const ColumnRequest& request);

}  // namespace troupe
