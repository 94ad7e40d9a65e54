#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

namespace troupe {

struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< Of the deviations from the mean.
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  void add(double value);
  void merge(const Moments& other);
  /// 1 for a constant, so that dividing by it is safe.
  float stddev() const;
};

/// Counts values exactly up to a limit. Past it, it keeps those whose hash begins with enough
/// zeros, which still tells how many there are. The result does not depend on their order.
class ValueCounts {
 public:
  explicit ValueCounts(std::size_t limit = 0) : limit_(limit) {}

  void add(std::string_view value, std::uint64_t count = 1);
  void merge(const ValueCounts& other);

  bool is_exact() const { return level_ == 0; }
  double distinct() const;
  std::uint64_t total() const { return total_; }
  /// Those seen at least this often: sorted by number if all are numbers, else as text.
  std::vector<std::string> values(std::uint64_t least_count = 1) const;

 private:
  struct Entry {
    std::string value;
    std::uint64_t count = 0;
  };

  bool keeps(std::uint64_t hash) const;
  void shrink();

  std::size_t limit_;
  int level_ = 0;
  std::uint64_t total_ = 0;
  std::unordered_map<std::uint64_t, Entry> entries_;
};

}  // namespace troupe
