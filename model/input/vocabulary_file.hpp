#pragma once

#include <string>
#include <vector>

namespace troupe {

constexpr std::size_t max_listed_values = 10'000'000;

/// One value on each line, trimmed as cells are. Blank lines are skipped.
std::vector<std::string> read_vocabulary_file(const std::string& path);

}  // namespace troupe
