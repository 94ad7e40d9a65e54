#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace troupe {

using Shape = std::vector<std::int64_t>;

std::size_t element_count(const Shape& shape);

struct Initializer {
  enum class Kind : std::uint8_t { constant, uniform, truncated_normal };

  Kind kind = Kind::constant;
  float scale = 0;  ///< The value, the limit or the standard deviation.

  static Initializer constant(float value) { return {Kind::constant, value}; }
  static Initializer glorot(std::int64_t fan_in, std::int64_t fan_out);

  /// Elements first, first + 1, ... of the stream that `key` names.
  void fill(std::uint64_t key, std::uint64_t first, std::span<float> out) const;
  /// A table row, which has a stream to itself because ids may span all 64 bits.
  void fill_row(std::uint64_t key, std::uint64_t id, std::span<float> out) const;
};

struct Variable {
  enum class Role : std::uint8_t { deep, wide, statistic };

  std::string name;
  Shape shape;  ///< A growing table has 0 rows.
  Initializer initializer;
  Role role = Role::deep;
  float momentum = 0;  ///< Of a statistic's moving average.
  bool frozen = false;

  std::size_t size() const { return element_count(shape); }
  /// Keys its initial values. Letter case is left out, as it is in column names.
  std::uint64_t random_key(std::int64_t seed) const;
};

/// Variables that are looked up by the same ids. A row of the table has a row of each, so that one
/// lookup serves all. A table of one row holds small variables whole.
struct TableSpec {
  struct Part {
    std::size_t variable;
    std::size_t width;
    std::size_t offset;  ///< Among the row's weights.
  };

  std::uint64_t rows = 0;  ///< 0 for a growing table.
  std::vector<Part> parts;

  std::size_t width() const { return parts.empty() ? 0 : parts.back().offset + parts.back().width; }
};

}  // namespace troupe
