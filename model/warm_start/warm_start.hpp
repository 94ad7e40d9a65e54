#pragma once

#include "model/variables/shard.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {

/// What a job's `warm_start` takes from its source. Making one checks everything but the numbers,
/// and throws an InputError for what does not fit.
class WarmStart {
 public:
  /// Both must outlive it.
  WarmStart(const Model& model, const VariableSource& source);

  /// The step at which training starts.
  std::uint64_t step() const { return step_; }
  /// Lines that list what is loaded and what is not.
  std::vector<std::string> describe() const;

  void load(Shard& shard) const;

 private:
  /// For each old position on an axis, its new one, or nothing if it has none.
  using Remap = std::vector<std::optional<std::uint64_t>>;

  struct Load {
    std::size_t variable;
    std::string source;
    std::vector<std::string> slots;  ///< In the source; none unless it has them all.
    std::optional<Remap> rows;
    std::optional<Remap> columns;
  };

  Load plan(std::size_t index) const;
  std::optional<Remap> remap(const std::string& name, const std::vector<std::string>& values) const;
  void plan_remaps(Load& load) const;
  std::vector<std::string> find_slots(const Load& load) const;
  void load_plane(const Load& load, std::size_t plane, Shard& shard) const;

  const Model& model_;
  const WarmStartSpec& spec_;
  const VariableSource& source_;
  std::vector<Load> loads_;
  std::vector<std::string> fresh_;
  std::uint64_t step_ = 0;
};

}  // namespace troupe
