#pragma once

#include "model/features/inference.hpp"
#include "model/features/label_inference.hpp"
#include "model/features/table_inference.hpp"

namespace troupe {

/// What a new encoding takes over from that of a warm start's source, so that its weights still
/// fit.
class Inheritance {
 public:
  Inheritance(const Job& job, const EarlierEncoding& earlier);

  bool is_from_tensorflow() const { return earlier_.is_from_tensorflow; }
  /// Whether the source's job chose its features, and so has one for each column of numbers.
  bool has_listed_features() const {
    return is_from_tensorflow() || (earlier_.encoding && !earlier_.encoding->is_inferred);
  }
  /// A source's weights hold only if its columns are read as it read them.
  std::optional<Column> inherited_column(const std::string& name) const;
  const Feature* old_feature(const Feature& feature) const;
  void inherit_scaling(Feature& feature) const;
  LabelFacts facts_of_label(std::size_t head) const;
  /// Whether a column gets the very features that a source inferred for it.
  bool continues_old_table(const std::string& name) const;
  InferredColumn continue_column(const std::string& name, const ColumnProfile& profile) const;

 private:
  const Job& job_;
  const EarlierEncoding& earlier_;
  // These go by folded names.
  std::map<std::string, const Column*> old_columns_;
  std::multimap<std::string, const Feature*> old_features_;
  std::multimap<std::string, const Feature*> old_by_column_;
};

}  // namespace troupe
