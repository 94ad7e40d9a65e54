#include "model/input/split.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "kernels/random.hpp"
#include "model/files/files.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Rows = std::vector<std::uint32_t>;

/// Fewer different rows may well repeat by nature.
constexpr std::size_t min_originals = 100;

Rows all_rows(const Examples& all) {
  Rows rows(all.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// For each row the first that has its numbers, or else the row itself. Rows that repeat by nature,
/// as those of one user do, belong on both sides. They give themselves away by differing in their
/// labels or ids now and then, which copies never do.
Rows find_originals(const Examples& all) {
  const auto are_equal = [&](std::uint32_t a, std::uint32_t b) {
    for (std::size_t column = 0; column < all.id_columns; ++column) {
      if (!std::ranges::equal(all.ids_at(a, column), all.ids_at(b, column))) return false;
    }
    return bytes_of(std::span(all.labels_at(a), all.label_width)) ==
           bytes_of(std::span(all.labels_at(b), all.label_width));
  };
  Rows originals = all_rows(all);
  std::unordered_map<std::string_view, std::uint32_t> firsts;
  std::size_t copies = 0;
  std::size_t lookalikes = 0;
  for (std::uint32_t row = 0; row < all.rows; ++row) {
    const auto numbers = std::span(all.numeric).subspan(row * all.numeric_width, all.numeric_width);
    const auto [first, is_new] = firsts.try_emplace(bytes_of(numbers), row);
    if (is_new) continue;
    const bool is_copy = are_equal(first->second, row);
    ++(is_copy ? copies : lookalikes);
    if (is_copy) originals[row] = first->second;
  }
  const bool are_copies = firsts.size() >= min_originals && 20 * lookalikes < copies;
  return are_copies ? originals : all_rows(all);
}

}  // namespace

Split split_rows(const Examples& all, double share, std::uint64_t seed, bool seeks_copies) {
  const Rows originals = seeks_copies ? find_originals(all) : all_rows(all);
  Rows rows = all_rows(all);
  std::erase_if(rows, [&](std::uint32_t row) { return originals[row] != row; });
  std::ranges::sort(rows, {}, [&](std::uint32_t row) {
    const float label = *all.labels_at(row);
    return std::pair(std::isnan(label) ? -INFINITY : label, random_bits(seed, row));
  });
  std::vector<bool> is_held_out(all.rows);
  double owed = 0.5;
  for (const std::uint32_t row : rows) {
    owed += share;
    is_held_out[row] = owed >= 1;
    owed -= std::floor(owed);
  }
  Split split;
  for (std::uint32_t row = 0; row < all.rows; ++row) {
    (is_held_out[originals[row]] ? split.held_out : split.training).push_back(row);
  }
  return split;
}

}  // namespace troupe
