#include "model/input/examples.hpp"

#include "model/error.hpp"

namespace troupe {

void Examples::append(const Examples& part) {
  if ((ids.size() + part.ids.size()) >> 31U != 0) {
    throw InputError("the rows of one window give over 2^31 ids; cross fewer values");
  }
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
  skipped_rows += part.skipped_rows;
}

}  // namespace troupe
