#pragma once

#include <vector>

#include "kernels/random.hpp"

namespace troupe {

struct Model;

/// A stretch of a layer's variable, in row order, that one ps holds.
struct Slice {
  std::size_t variable;
  std::size_t first;
  std::size_t count;
  std::size_t ps;
};

/// Balances the layers' variables over the ps by bytes, which is also their traffic. The slices are
/// in order of variable, and start on cache lines.
std::vector<Slice> slice_variables(const Model& model, std::size_t ps_count);

/// Scattering rows by a hash spreads the hot ones, however the ids are numbered.
inline std::size_t ps_of_row(std::size_t table, std::uint64_t id, std::size_t ps_count) {
  return ps_count == 1 ? 0 : random_below(table, id, ps_count);
}

}  // namespace troupe
