#include "model/features/inference.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/features/category_features.hpp"
#include "model/features/listed_features.hpp"
#include "model/features/number_features.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/input/dataset.hpp"
#include "model/input/vocabulary_file.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

// An inferred column with more values than it may count is hashed. Wide tables share the memory.
constexpr std::size_t max_column_values = 250'000;
constexpr std::size_t min_column_values = 5'000;
constexpr std::size_t max_table_values = 8'000'000;

class Inference {
 public:
  Inference(const Job& job, const InferenceInput& input, const EarlierEncoding& earlier)
      : job_(job), data_(job.data), input_(input), draft_(job, earlier) {}

  Encoding run(const Log& log) {
    draft_.encoding.float32 = draft_.source.is_from_tensorflow();
    draft_.encoding.is_inferred = input_.arrays == nullptr && !job_.features;
    ask_of_labels();
    if (input_.arrays != nullptr) draft_.encoding.array_shape = input_.arrays->shape;
    if (draft_.encoding.is_inferred) ask_of_table();
    ListedFeatures listed(draft_);
    if (job_.features) listed.ask();
    listed.glance(input_);
    survey(log);

    add_labels();
    if (draft_.encoding.is_inferred) add_table_features();
    if (job_.features) listed.add();
    choose_uses();
    if (draft_.has_bad_cells && !data_.records.skip_bad_rows) find_first_bad_row();
    return std::move(draft_.encoding);
  }

 private:
  // The questions

  void ask_of_labels() {
    for (std::size_t i = 0; i < job_.model.heads.size(); ++i) {
      const HeadSpec& head = job_.model.heads[i];
      const bool is_needed = needs_profile(head, draft_.source.facts_of_label(i));
      draft_.needs_pass |= is_needed;
      draft_.labels.insert(folded(head.label));
      draft_.pass.columns.push_back(
          {.name = head.label,
           .type = data_.given_type(head.label),
           .max_values = is_needed ? std::size_t{most_classes} : 0,
           .may_stop_counting = head.type != "classifier" && !data_.given_type(head.label)});
    }
    draft_.pass.labels = draft_.pass.columns.size();
  }

  void ask_of_table() {
    Names names = column_names(input_.paths(), data_);
    draft_.require_known(data_.exclude, names, "data.exclude");
    draft_.require_typed_are_known(names);
    std::set<std::string> others = draft_.labels;
    others.insert({folded(data_.label), folded(data_.weight)});
    for (const std::string& name : data_.exclude) others.insert(folded(name));
    std::erase_if(names, [&](const std::string& name) { return others.contains(folded(name)); });

    const std::size_t max_values =
        std::clamp(max_table_values / (names.size() + 1), min_column_values, max_column_values);
    for (const std::string& name : names) {
      const auto type = data_.given_type(name);
      draft_.pass.columns.push_back(
          {.name = name,
           .type = type,
           .max_values = draft_.source.continues_old_table(name) ? max_listed_values : max_values,
           .may_stop_counting = !type || type == ColumnType::number,
           .least_date = least_date_number(name)});
    }
    draft_.needs_pass = true;
    draft_.pass.wants_signal = true;
  }

  void survey(const Log& log) {
    if (input_.arrays != nullptr) {
      draft_.encoding.rows = input_.arrays->labels.size();
      if (draft_.needs_pass) draft_.survey = survey_labels(draft_.pass, *input_.arrays, data_);
    } else if (draft_.needs_pass) {
      draft_.survey = run_full_survey(draft_.pass, input_.paths(), data_, log);
      draft_.encoding.rows = draft_.survey.rows;
    }
  }

  // The answers

  void add_labels() {
    for (std::size_t i = 0; i < job_.model.heads.size(); ++i) {
      const HeadSpec& head = job_.model.heads[i];
      LabelFacts facts = draft_.source.facts_of_label(i);
      if (draft_.needs_pass) facts.profile = &draft_.survey.columns[i];
      auto [label, column] = infer_label(head, facts, data_.records);
      // A job that lists its features gets the initial values that Estimator would give it.
      label.start_logit =
          draft_.encoding.is_inferred ? std::optional(label.start_logit.value_or(0)) : std::nullopt;
      label.may_be_missing = draft_.labels.size() > 1;
      draft_.add_column(std::move(column), head.classes);
      if (facts.profile != nullptr && label.classes.empty()) {
        draft_.has_bad_cells |= facts.profile->numbers < draft_.survey.rows;
      }
      draft_.encoding.labels.push_back(std::move(label));
    }
  }

  std::size_t telling_rows() const {
    const Label& label = draft_.encoding.labels.front();
    if (label.classes.size() != 2) return draft_.survey.rows;
    const double rarer_share = 1 / (1 + std::exp(std::abs(label.start_logit.value_or(0))));
    return static_cast<std::size_t>(std::min(1.0, 3 * rarer_share) *
                                    static_cast<double>(draft_.survey.rows));
  }

  void add_table_features() {
    const TableFacts table{
        .survey = draft_.survey,
        .options = data_.records,
        .is_linear = job_.model.layers.empty(),
        .is_plain = draft_.source.has_listed_features() || !job_.model.takes_any_width(),
        .columns = draft_.pass.columns.size() - draft_.pass.labels,
        .telling_rows = telling_rows()};
    std::set<std::string> taken;
    for (const ColumnQuestion& question : draft_.pass.columns) taken.insert(folded(question.name));
    for (std::size_t i = draft_.pass.labels; i < draft_.pass.columns.size(); ++i) {
      const ColumnQuestion& question = draft_.pass.columns[i];
      const ColumnProfile& profile = draft_.survey.columns[i];
      InferredColumn found = draft_.source.continues_old_table(question.name)
                                 ? draft_.source.continue_column(question.name, profile)
                                 : infer_column(question, profile, table);
      std::ranges::move(found.notes, std::back_inserter(draft_.encoding.notes));
      if (found.features.empty()) continue;
      draft_.has_bad_cells |= found.has_bad_cells;
      for (Feature& feature : found.features) {
        // A derived name, such as `sale_month`, may be that of another column.
        const bool is_derived = folded(feature.name) != folded(question.name);
        while (is_derived && !taken.insert(folded(feature.name)).second) feature.name += '_';
        if (table.is_plain && feature.is_numeric()) draft_.source.inherit_scaling(feature);
        if (needs_scale(feature)) measure_scale(feature, profile, found.column.type);
        draft_.encoding.features.push_back(std::move(feature));
      }
      draft_.add_column(std::move(found.column));
    }
    std::ranges::stable_sort(draft_.encoding.features, {},
                             [](const Feature& feature) { return lower_case(feature.name); });
    if (draft_.encoding.features.empty()) {
      throw InputError("the training data has no usable column besides the label. {}",
                       name_list(draft_.encoding.notes));
    }
  }

  void choose_uses() {
    std::set<std::string> crossed;
    for (const Feature& feature : draft_.encoding.features) {
      crossed.insert(feature.crossed_features.begin(), feature.crossed_features.end());
    }
    for (Feature& feature : draft_.encoding.features) {
      const bool only_feeds_a_cross = !feature.is_numeric() && crossed.contains(feature.name);
      if (!only_feeds_a_cross) choose_use(feature, job_.model.layers.empty());
    }
  }

  /// The survey knows that there is one, and only reading the rows as a model does can name it.
  void find_first_bad_row() const {
    if (input_.arrays != nullptr) return;
    Dataset({input_.paths()}, data_, draft_.encoding, {}, nullptr).each_part([](const Examples&) {
      return true;
    });
  }

  const Job& job_;
  const DataSpec& data_;
  const InferenceInput& input_;
  EncodingDraft draft_;
};

}  // namespace

Encoding infer_encoding(const Job& job, const InferenceInput& input, const EarlierEncoding& earlier,
                        const Log& log) {
  return Inference(job, input, earlier).run(log);
}

Encoding extend_encoding(const Job& job, Encoding encoding, const Names& paths, const Log& log) {
  std::set<std::string> listed;
  for (const Feature& feature : job.features.value_or(std::vector<Feature>())) {
    if (!feature.values.empty()) listed.insert(feature.name);
  }
  std::map<std::string, const Column*> columns;
  for (const Column& column : encoding.columns) columns[column.name] = &column;
  SurveyPlan plan;
  std::vector<Feature*> measured;
  for (Feature& feature : encoding.features) {
    const bool may_grow = feature.kind == FeatureKind::vocabulary && !listed.contains(feature.name);
    if (!may_grow && feature.limits.empty()) continue;
    measured.push_back(&feature);
    plan.columns.push_back({.name = feature.columns.front(),
                            .separator = feature.separator,
                            .type = columns.at(feature.columns.front())->type,
                            .max_values = may_grow ? max_listed_values : 0});
  }
  if (!encoding.notes.empty()) {
    log("the features stay those of the first run; a warm start would infer them anew. Back then:");
    for (const std::string& note : encoding.notes) log("  " + note);
  }
  encoding.rows = 0;
  if (measured.empty()) return encoding;
  const Survey survey = run_survey(plan, paths, job.data);
  encoding.rows = survey.rows;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    Feature& feature = *measured[i];
    const Column& column = *columns.at(feature.columns.front());
    if (feature.is_numeric()) {
      widen_limits(feature, survey.columns[i].moments_as(column.type));
      continue;
    }
    const ColumnReader reader(column, 0, job.data.records);
    const std::size_t added =
        add_new_values(feature, survey.columns[i], reader, encoding.is_inferred);
    if (added == 0) continue;
    log(fmt::format("feature {}: {} unseen values join its vocabulary", feature.name, added));
  }
  return encoding;
}

}  // namespace troupe
