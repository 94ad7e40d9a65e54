#pragma once

#include <set>

#include "model/features/inheritance.hpp"

namespace troupe {

/// An encoding in the making. Labels and features first add their questions to the `pass`, and once
/// the `survey` has answered them, add themselves to the `encoding`.
class EncodingDraft {
 public:
  using Names = std::vector<std::string>;

  EncodingDraft(const Job& of_job, const EarlierEncoding& earlier)
      : job(of_job), source(of_job, earlier) {}

  /// `listed` are the values that the job gives for it.
  void add_column(Column column, const Names& listed = {});
  const Column& column_named(const std::string& name) const;
  static void require_known(const Names& named, const Names& columns, const char* key);
  void require_typed_are_known(const Names& columns) const;

  const Job& job;
  Inheritance source;
  std::set<std::string> labels;  ///< Folded.
  SurveyPlan pass;
  bool needs_pass = false;
  Survey survey;
  Encoding encoding;
  bool has_bad_cells = false;

 private:
  std::map<std::string, std::size_t> column_places_;
};

/// Whether the feature is standardized, by a mean that is not known yet.
bool needs_scale(const Feature& feature);
void measure_scale(Feature& feature, const ColumnProfile& profile, ColumnType type);

}  // namespace troupe
