#pragma once

#include "model/variables/shard.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {

struct VariableLoad;

/// What a model takes from the trained variables of a source. Making one checks everything but the
/// numbers, and throws an InputError for what does not fit.
class WarmStart {
 public:
  /// The model and the source must outlive it. `spec.from` is not read.
  WarmStart(const Model& model, const VariableSource& source, const WarmStartSpec& spec);
  WarmStart(const WarmStart&) = delete;
  WarmStart& operator=(const WarmStart&) = delete;
  ~WarmStart();

  /// The step at which training starts.
  std::uint64_t step() const { return step_; }
  /// Lines that list the features that came and went, what is loaded and what is not, and the
  /// source's variables that go unused.
  std::vector<std::string> describe() const;

  /// Fills a new shard with its share.
  void load(Shard& shard) const;

 private:
  const Model& model_;
  const VariableSource& source_;
  std::uint64_t step_ = 0;
  std::vector<VariableLoad> loads_;
  std::vector<std::size_t> unselected_variables_;
  std::vector<std::size_t> new_variables_;  ///< Selected, but fed only by what the source lacks.
  std::vector<std::string> feature_changes_;
};

}  // namespace troupe
