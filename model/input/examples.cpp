#include "model/input/examples.hpp"

#include <algorithm>

#include "model/error.hpp"

namespace troupe {

void Examples::require_ids_fit(std::size_t count) {
  if (count >> 31U != 0) {
    throw InputError("the rows of one window give over 2^31 ids; cross fewer values");
  }
}

void Examples::append(const Examples& part) {
  require_ids_fit(ids.size() + part.ids.size());
  const auto extend = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  const auto base = static_cast<std::uint32_t>(ids.size());
  for (const std::uint32_t start : std::span(part.id_starts).subspan(1))
    id_starts.push_back(base + start);
  extend(ids, part.ids);
  extend(numeric, part.numeric);
  extend(labels, part.labels);
  rows += part.rows;
  tally.add(part.tally);
}

Examples Examples::select(std::span<const std::uint32_t> chosen) const {
  Examples some{.rows = chosen.size(),
                .numeric_width = numeric_width,
                .label_width = label_width,
                .id_columns = id_columns};
  if (!pixels.empty()) some.pixels = Buffer::zeroed(chosen.size() * numeric_width);
  std::byte* next_image = some.pixels.data();
  for (const std::size_t row : chosen) {
    if (pixels.empty()) {
      const float* numbers = numeric.data() + row * numeric_width;
      some.numeric.insert(some.numeric.end(), numbers, numbers + numeric_width);
    } else {
      next_image = std::copy_n(pixels.data() + row * numeric_width, numeric_width, next_image);
    }
    some.labels.insert(some.labels.end(), labels_at(row), labels_at(row) + label_width);
    for (std::size_t column = 0; column < id_columns; ++column) {
      std::ranges::copy(ids_at(row, column), std::back_inserter(some.ids));
      some.id_starts.push_back(static_cast<std::uint32_t>(some.ids.size()));
    }
  }
  return some;
}

std::size_t Examples::memory_bytes() const {
  return (numeric.size() + labels.size()) * sizeof(float) + pixels.bytes() +
         id_starts.size() * sizeof(std::uint32_t) + ids.size() * sizeof(std::uint64_t);
}

}  // namespace troupe
