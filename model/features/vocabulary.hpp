#pragma once

#include <unordered_map>

#include "model/input/column_reader.hpp"

namespace troupe {

/// Finds the ids of a list's values by their canonical spelling.
class Vocabulary {
 public:
  Vocabulary() = default;
  Vocabulary(const std::vector<std::string>& values, const ColumnReader& speller) {
    ids_.reserve(values.size());
    for (std::uint64_t id = 0; id < values.size(); ++id) {
      ids_.emplace(speller.canonical(values[id]), id);
    }
  }

  /// Less than the list's size if some of its values are one.
  std::size_t size() const { return ids_.size(); }

  std::optional<std::uint64_t> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  struct TextHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>()(text);
    }
  };

  std::unordered_map<std::string, std::uint64_t, TextHash, std::equal_to<>> ids_;
};

}  // namespace troupe
