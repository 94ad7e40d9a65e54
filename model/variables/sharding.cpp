#include "model/variables/sharding.hpp"

#include <algorithm>

#include "model/graph/model.hpp"

namespace troupe {

std::vector<Slice> slice_variables(const Model& model, std::size_t ps_count) {
  constexpr std::size_t least_floats = std::size_t{4} * 1024;
  constexpr std::size_t most_floats = std::size_t{64} << 20U;  // A message's field holds 512 MiB.
  std::size_t total = 0;
  for (std::size_t v = model.first_dense_variable; v < model.variables.size(); ++v) {
    total += model.variables[v].size();
  }
  std::vector<Slice> slices;
  for (std::size_t v = model.first_dense_variable; v < model.variables.size(); ++v) {
    const std::size_t size = model.variables[v].size();
    // A variable stays whole, which spares workers a copy, if that cannot upset the balance.
    const bool is_minor = size * ps_count * 16 <= total;
    const std::size_t pieces =
        std::max(is_minor ? 1 : std::clamp<std::size_t>(size / least_floats, 1, ps_count),
                 (size + most_floats - 1) / most_floats);
    const auto edge = [&](std::size_t piece) {
      return std::min(size, round_up(size * piece / pieces, 16));
    };
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      slices.push_back({v, edge(piece), edge(piece + 1) - edge(piece), 0});
    }
  }
  std::vector<Slice*> largest_first;
  largest_first.reserve(slices.size());
  for (Slice& slice : slices) largest_first.push_back(&slice);
  std::ranges::stable_sort(largest_first, std::greater(), &Slice::count);
  std::vector<std::size_t> loads(ps_count);
  for (Slice* slice : largest_first) {
    slice->ps = std::ranges::min_element(loads) - loads.begin();
    loads[slice->ps] += slice->count;
  }
  return slices;
}

}  // namespace troupe
