#pragma once

#include "model/features/encoding_draft.hpp"

namespace troupe {

/// Completes the features that a job lists: their columns' types, their scales and their values.
class ListedFeatures {
 public:
  explicit ListedFeatures(EncodingDraft& draft) : draft_(draft), data_(draft.job.data) {}

  void ask();
  /// Samples the columns whose type alone is unknown, which is far quicker than a pass.
  void glance(const InferenceInput& input);
  void add();

 private:
  using Names = std::vector<std::string>;

  /// All that a job's features do with one column.
  struct ColumnUse {
    bool as_numbers = false;
    bool as_date = false;
    bool as_ids = false;
    bool as_categories = false;
    char separator = 0;
    Names listed;
  };

  void note_use(const Feature& feature, const std::string& column);
  const ColumnQuestion* question_on(const std::string& name, const ColumnUse& use) const;
  /// The column of listed features, if its type needs no look at its categories.
  std::optional<Column> known_column(const std::string& name, const ColumnUse& use) const;
  const ColumnProfile* profile_of(const std::string& name, char separator) const;
  Column listed_column(const std::string& name, const ColumnUse& use) const;
  void measure_values(Feature& feature, const Column& column, const ColumnProfile& profile,
                      const ColumnReader& reader);

  EncodingDraft& draft_;
  const DataSpec& data_;
  std::map<std::string, ColumnUse> uses_;
  std::map<std::pair<std::string, char>, std::size_t> asked_;  // By column and separator.
  SurveyPlan glance_;
  std::map<std::string, std::size_t> glanced_;
  Survey glimpse_;
};

}  // namespace troupe
