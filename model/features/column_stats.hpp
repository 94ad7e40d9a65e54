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
  double stddev() const;
};

/// The moments of some numbers, and a sample of a few thousand of them.
class NumberSummary {
 public:
  /// For one block, whose numbers are all kept.
  void add(double value) {
    moments_.add(value);
    sample_.push_back(value);
  }
  /// Takes the next block. The sample does not depend on where the blocks were cut.
  void merge(const NumberSummary& block);

  const Moments& moments() const { return moments_; }
  std::vector<double> sorted_sample() const;

 private:
  Moments moments_;
  std::vector<double> sample_;
  std::vector<std::uint8_t> ranks_;  // Each number's draw; those below `level_` are dropped.
  int level_ = 0;
};

/// Counts values exactly up to a limit. Past it, it keeps those whose hash begins with enough
/// zeros, which still tells how many there are. The result does not depend on their order.
class ValueCounts {
 public:
  explicit ValueCounts(std::size_t limit = 0) : limit_(limit) {}

  struct Entry {
    std::string value;
    std::uint64_t count = 0;
    double signal = 0;  ///< Summed over its rows.
  };

  /// `signal` is some number of the value's row, such as its label.
  void add(std::string_view value, double signal);
  void merge(const ValueCounts& other);

  bool is_exact() const { return level_ == 0; }
  double distinct() const;
  std::uint64_t total() const { return total_; }
  /// All values, or past the limit a sample of them, sorted by their bytes.
  std::vector<Entry> entries() const;

 private:
  bool keeps(std::uint64_t hash) const;
  void raise_level(int level);
  void shrink();

  std::size_t limit_;
  int level_ = 0;
  std::uint64_t total_ = 0;
  std::unordered_map<std::uint64_t, Entry> entries_;
};

}  // namespace troupe
