#pragma once

#include "model/input/examples.hpp"

namespace troupe {

/// The numbers of the rows on each side, rising.
struct Split {
  std::vector<std::uint32_t> training;
  std::vector<std::uint32_t> held_out;
};

/// Takes rows at even steps in order of their label, so that both sides have its rare values. If it
/// `seeks_copies`, a row that was copied, as by oversampling, goes to one side with its copies.
Split split_rows(const Examples& all, double share, std::uint64_t seed, bool seeks_copies);

}  // namespace troupe
