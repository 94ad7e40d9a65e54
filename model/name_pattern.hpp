#pragma once

#include <span>
#include <string>
#include <vector>

namespace troupe {

/// Marks the names that any of the patterns selects. A pattern is a regular expression that, as
/// with Python's re.match, is anchored at the start only; as in TensorFlow it also sees the name
/// with ":0" after it. One that is wrong, takes too long or selects nothing is an InputError that
/// mentions `key`.
std::vector<bool> select_names(std::span<const std::string> patterns,
                               std::span<const std::string> names, const std::string& key);

}  // namespace troupe
