#pragma once

#include "model/features/id_index.hpp"
#include "model/input/column_reader.hpp"
#include "model/names.hpp"

namespace troupe {

/// Finds the ids of a list's values by their canonical spelling. Like a survey, it knows a value by
/// its 64-bit fingerprint, since following a pointer to the text would take most of the time.
class Vocabulary {
 public:
  Vocabulary() = default;
  Vocabulary(const std::vector<std::string>& values, const ColumnReader& speller) {
    fingerprints_.reserve(values.size());
    for (std::uint32_t id = 0; id < values.size(); ++id) {
      const std::uint32_t number = fingerprints_.insert(fingerprint(speller.canonical(values[id])));
      if (number == ids_.size()) ids_.push_back(id);
    }
  }

  /// Less than the list's size if some of its values are one.
  std::size_t size() const { return ids_.size(); }

  std::optional<std::uint64_t> find(std::string_view token) const {
    const std::uint32_t number = fingerprints_.find(fingerprint(token));
    if (number == IdIndex::absent) return std::nullopt;
    return ids_[number];
  }

 private:
  IdIndex fingerprints_;
  std::vector<std::uint32_t> ids_;  // By the fingerprints' numbers.
};

}  // namespace troupe
