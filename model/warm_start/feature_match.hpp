#pragma once

#include "model/graph/model.hpp"
#include "model/warm_start/axis_map.hpp"

namespace troupe {

/// Pairs a model's features with those that a source was trained on, by name and meaning. "Old" is
/// the source's.
class FeatureMatch {
 public:
  /// The old part of the deep input that one of today's continues.
  struct OldPart {
    std::size_t part;  ///< Its place in `old_input().deep`.
    AxisMap columns;
  };

  /// The old embedding or linear weights that one of today's variables continues.
  struct OldVariable {
    std::string name;
    const Feature* old_feature = nullptr;  ///< Both are null for the linear part's bias.
    const Feature* feature = nullptr;
  };

  /// A source that stores no encoding is taken to have the model's, with the old values that `spec`
  /// gives. Throws an InputError if `spec.vocabularies` names no vocabulary of the model.
  FeatureMatch(const Model& model, const std::optional<Encoding>& stored,
               const WarmStartSpec& spec);
  FeatureMatch(const FeatureMatch&) = delete;
  FeatureMatch& operator=(const FeatureMatch&) = delete;

  const Encoding& old_encoding() const { return old_encoding_; }
  const InputPlan& old_input() const { return old_input_; }

  /// For a place in the model's `input.deep`; nothing if that part is new.
  const std::optional<OldPart>& old_part(std::size_t part) const { return old_parts_[part]; }
  /// For a variable of the model's tables; nothing if it is new.
  const std::optional<OldVariable>& old_variable(std::size_t variable) const {
    return old_variables_[variable];
  }
  /// The old label of the same column as a head's; null if there is none.
  const Label* old_label(std::size_t head) const;

  /// A line for each feature that is new or gone.
  const std::vector<std::string>& changes() const { return changes_; }

 private:
  void match_features(const std::vector<Variable>& old_variables, const WarmStartSpec& spec);

  const Model& model_;
  Encoding old_encoding_;
  InputPlan old_input_;
  std::vector<std::optional<OldPart>> old_parts_;
  std::vector<std::optional<OldVariable>> old_variables_;
  std::vector<std::string> changes_;
};

/// How the ids of a categorical feature moved. The size of a
/// growing table is 0.
AxisMap map_ids(const Feature& old, const Feature& feature);

}  // namespace troupe
