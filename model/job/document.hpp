#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

/// How deep lists, maps and merges may nest.
constexpr std::size_t max_job_depth = 64;
/// The values in a job, once its aliases are expanded.
constexpr std::size_t max_job_values = 1'000'000;

/// Where a job's text came from, for messages.
struct Origin {
  std::string name;
  bool has_lines = true;

  /// "job.yaml:12".
  std::string at(int line) const;
};

/// YAML or JSON as it was parsed. An alias is a second reference to a node rather than a copy, so
/// a document's size is in proportion to its text. It has no cycles.
struct Document {
  struct Node {
    enum class Kind : std::uint8_t { null, scalar, merge_key, list, map };

    Kind kind = Kind::null;
    int line = 1;
    std::string text;
    /// Positions in `nodes`: a list's items, or a map's keys and values in turn.
    std::vector<std::size_t> children;
  };

  std::vector<Node> nodes;  ///< The first is the root.
};

/// Reads text as JSON if it is that, and else as YAML. Throws an InputError if it is neither, or
/// if it is too large or too deep for a job.
Document parse_document(const std::string& text, const Origin& origin);

}  // namespace troupe
