#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

/// Why a record gave no row.
enum class Skip : std::uint8_t { bad, empty, comment, header, totals };
constexpr std::size_t skip_kinds = 5;

/// What became of the records that were read.
struct Tally {
  struct OfColumn {
    std::uint64_t missing = 0;  ///< Rows with no value.
    std::uint64_t values = 0;   ///< Those that were looked up in a vocabulary.
    std::uint64_t unseen = 0;   ///< Those of them that it lacks.
    std::uint64_t clipped = 0;  ///< Numbers far beyond the range of the training data.
  };

  std::uint64_t rows = 0;
  std::array<std::uint64_t, skip_kinds> skipped{};
  std::vector<OfColumn> columns;  ///< In the order of the wanted columns.

  std::uint64_t skipped_as(Skip kind) const { return skipped[static_cast<std::size_t>(kind)]; }
  void add(const Tally& other);

  /// The lines of a data report on `source`, whose columns have these names.
  std::vector<std::string> describe(const std::string& source,
                                    const std::vector<std::string>& names) const;
};

}  // namespace troupe
