#include "model/features/inference.hpp"

#include <algorithm>
#include <set>

#include "model/features/category_features.hpp"
#include "model/features/label_inference.hpp"
#include "model/features/table_inference.hpp"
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
/// Enough to tell a column's type.
constexpr std::size_t glanced_values = 500;

bool reads_numbers(const Feature& feature) {
  return feature.is_numeric() || feature.kind == FeatureKind::bucketized;
}

bool takes_date_part(const Feature& feature) {
  return feature.part != ValuePart::whole && feature.part != ValuePart::missing;
}

bool needs_scale(const Feature& feature) {
  return feature.is_numeric() && feature.mean.empty() && feature.knots.empty() &&
         feature.normalize.value_or(Normalization::standard) == Normalization::standard;
}

void measure_scale(Feature& feature, const ColumnProfile& profile, ColumnType type) {
  if (feature.part != ValuePart::whole) {
    feature.normalize = Normalization::none;
    return;
  }
  std::vector<Moments> all = profile.later_numbers;
  all.insert(all.begin(),
             (type == ColumnType::date ? profile.dates : profile.first_numbers).moments());
  all.resize(feature.width);
  for (const Moments& moments : all) {
    feature.mean.push_back(moments.mean);
    feature.stddev.push_back(moments.stddev());
  }
}

/// All that a job's features do with one column.
struct ColumnUse {
  bool as_numbers = false;
  bool as_date = false;
  bool as_ids = false;
  bool as_categories = false;
  char separator = 0;
  Names listed;
};

class Inference {
 public:
  Inference(const Job& job, const InferenceInput& input, const EarlierEncoding& earlier)
      : job_(job), data_(job.data), input_(input), earlier_(earlier) {
    if (!earlier.encoding) return;
    for (const Column& column : earlier.encoding->columns)
      old_columns_[folded(column.name)] = &column;
    for (const Feature& feature : earlier.encoding->features) {
      old_features_.emplace(folded(feature.name), &feature);
      if (!feature.columns.empty())
        old_by_column_.emplace(folded(feature.columns.front()), &feature);
    }
  }

  Encoding run(const Log& log) {
    encoding_.float32 = earlier_.is_from_tensorflow;
    encoding_.is_inferred = input_.arrays == nullptr && !job_.features;
    ask_of_labels();
    if (input_.arrays != nullptr) encoding_.array_shape = input_.arrays->shape;
    if (encoding_.is_inferred) ask_of_table();
    if (job_.features) ask_of_listed();
    survey(log);

    add_labels();
    if (encoding_.is_inferred) add_table_features();
    if (job_.features) add_listed_features();
    choose_uses();
    if (has_bad_cells_ && !data_.records.skip_bad_rows) find_first_bad_row();
    return std::move(encoding_);
  }

 private:
  // What is known before the data is read

  std::optional<ColumnType> given_type(const std::string& column) const {
    const auto found = data_.types.find(folded(column));
    return found == data_.types.end() ? std::nullopt : std::optional(found->second);
  }

  /// A source's weights hold only if its columns are read as it read them.
  std::optional<Column> inherited_column(const std::string& name) const {
    const auto old = old_columns_.find(folded(name));
    const auto given = given_type(name);
    if (old == old_columns_.end() || (given && given != old->second->type)) return std::nullopt;
    Column column = *old->second;
    column.name = name;
    return column;
  }

  const Feature* old_feature(const Feature& feature) const {
    const auto [first, end] = old_features_.equal_range(folded(feature.name));
    for (auto old = first; old != end; ++old) {
      const Feature& other = *old->second;
      if (other.kind == feature.kind && other.width == feature.width &&
          other.part == feature.part) {
        return &other;
      }
    }
    return nullptr;
  }

  void inherit_scaling(Feature& feature) const {
    feature.signed_log = !earlier_.is_from_tensorflow;
    if (!feature.normalize && earlier_.is_from_tensorflow) feature.normalize = Normalization::none;
    const Feature* old = old_feature(feature);
    if (old == nullptr || !feature.mean.empty()) return;
    if (feature.normalize &&
        feature.normalize != old->normalize.value_or(Normalization::standard)) {
      return;
    }
    feature.normalize = old->normalize;
    feature.taming = old->taming;
    feature.mean = old->mean;
    feature.stddev = old->stddev;
    feature.limits = old->limits;
  }

  LabelFacts facts_of_label(std::size_t head) const {
    const std::string& column = job_.model.heads[head].label;
    LabelFacts facts{.given_type = given_type(column),
                     .is_from_tensorflow = earlier_.is_from_tensorflow};
    if (!earlier_.encoding) return facts;
    for (const Label& old : earlier_.encoding->labels) {
      if (same_name(old.column, column)) facts.earlier = &old;
    }
    facts.keeps_earlier_classes = job_.warm_start->variables == WarmStartSpec().variables;
    return facts;
  }

  // The questions

  void ask_of_labels() {
    for (std::size_t i = 0; i < job_.model.heads.size(); ++i) {
      const HeadSpec& head = job_.model.heads[i];
      const bool is_needed = needs_profile(head, facts_of_label(i));
      needs_pass_ |= is_needed;
      labels_.insert(folded(head.label));
      pass_.columns.push_back(
          {.name = head.label,
           .type = given_type(head.label),
           .max_values = is_needed ? std::size_t{most_classes} : 0,
           .may_stop_counting = head.type != "classifier" && !given_type(head.label)});
    }
    pass_.labels = pass_.columns.size();
  }

  void require_known(const Names& named, const Names& columns, const char* key) const {
    std::set<std::string> known;
    for (const std::string& column : columns) known.insert(folded(column));
    for (const std::string& name : named) {
      if (known.contains(folded(name))) continue;
      throw InputError("`{}` has {}, which is no column that the job reads; the nearest is {}", key,
                       in_quotes(name), in_quotes(nearest_name(name, columns)));
    }
  }

  void require_typed_are_known(const Names& columns) const {
    Names typed;
    for (const auto& entry : data_.types) typed.push_back(entry.first);
    require_known(typed, columns, "data.types");
  }

  void ask_of_table() {
    Names names = column_names(input_.paths(), data_);
    require_known(data_.exclude, names, "data.exclude");
    require_typed_are_known(names);
    std::set<std::string> others = labels_;
    others.insert({folded(data_.label), folded(data_.weight)});
    for (const std::string& name : data_.exclude) others.insert(folded(name));
    std::erase_if(names, [&](const std::string& name) { return others.contains(folded(name)); });

    const std::size_t max_values =
        std::clamp(max_table_values / (names.size() + 1), min_column_values, max_column_values);
    for (const std::string& name : names) {
      const auto type = given_type(name);
      pass_.columns.push_back(
          {.name = name,
           .type = type,
           .max_values = continues_old_table(name) ? max_listed_values : max_values,
           .may_stop_counting = !type || type == ColumnType::number,
           .may_be_timestamp = is_named_like_a_time(name)});
    }
    needs_pass_ = true;
    pass_.wants_signal = true;
  }

  void ask_of_listed() {
    encoding_.features = *job_.features;
    for (Feature& feature : encoding_.features) {
      if (feature.is_numeric()) inherit_scaling(feature);
      for (const std::string& column : feature.columns) note_use(feature, column);
      const bool needs_values = feature.kind == FeatureKind::vocabulary && feature.values.empty();
      if (!needs_values && !needs_scale(feature)) continue;
      const std::string& column = feature.columns.front();
      const auto [asked, is_new] =
          asked_.try_emplace({column, feature.separator}, pass_.columns.size());
      if (is_new) {
        pass_.columns.push_back(
            {.name = column, .separator = feature.separator, .type = given_type(column)});
      }
      if (needs_values) pass_.columns[asked->second].max_values = max_listed_values;
      needs_pass_ = true;
    }
    Names read(labels_.begin(), labels_.end());
    read.push_back(data_.weight);
    for (const auto& [name, use] : uses_) {
      read.push_back(name);
      const ColumnQuestion* asked = question_on(name, use);
      const bool is_counted = asked != nullptr && asked->max_values > 0;
      if (!use.as_categories || is_counted || known_column(name, use)) continue;
      glanced_[name] = glance_.columns.size();
      glance_.columns.push_back(
          {.name = name, .separator = use.separator, .max_values = glanced_values});
    }
    require_typed_are_known(read);
  }

  void note_use(const Feature& feature, const std::string& column) {
    // A model that is given its label learns nothing else, and scores perfectly until it is used.
    if (labels_.contains(folded(column))) {
      throw InputError("the feature `{}` reads the label {}, which a prediction lacks; remove it",
                       feature.name, in_quotes(column));
    }
    ColumnUse& use = uses_[column];
    use.as_numbers |= reads_numbers(feature);
    use.as_date |= takes_date_part(feature);
    use.as_ids |= feature.kind == FeatureKind::identity;
    const bool is_category = !reads_numbers(feature) && feature.kind != FeatureKind::identity;
    if (!use.as_categories) use.separator = feature.separator;
    use.as_categories |= is_category;
    if (feature.values.size() > use.listed.size()) use.listed = feature.values;
  }

  const ColumnQuestion* question_on(const std::string& name, const ColumnUse& use) const {
    const auto asked = asked_.find({name, use.separator});
    return asked == asked_.end() ? nullptr : &pass_.columns[asked->second];
  }

  void survey(const Log& log) {
    glance_.is_glance = true;
    if (!glance_.columns.empty()) glimpse_ = run_survey(glance_, input_.paths(), data_);
    if (input_.arrays != nullptr) {
      encoding_.rows = input_.arrays->labels.size();
      if (needs_pass_) survey_ = survey_labels(pass_, *input_.arrays, data_);
    } else if (needs_pass_) {
      survey_ = run_full_survey(pass_, input_.paths(), data_, log);
      encoding_.rows = survey_.rows;
    }
  }

  // The answers

  void add_column(Column column, const Names& listed = {}) {
    const ColumnReader reader({.missing = usual_missing_markers(ColumnType::number)}, 0, {});
    const ColumnReader job_reader({}, 0, data_.records);
    for (const std::string& value : listed) {
      if (reader.is_marker(value) || job_reader.is_marker(value))
        column.never_missing.push_back(value);
    }
    if (column_places_.try_emplace(column.name, encoding_.columns.size()).second) {
      encoding_.columns.push_back(std::move(column));
    }
  }

  const Column& column_named(const std::string& name) const {
    return encoding_.columns[column_places_.at(name)];
  }

  void add_labels() {
    for (std::size_t i = 0; i < job_.model.heads.size(); ++i) {
      const HeadSpec& head = job_.model.heads[i];
      LabelFacts facts = facts_of_label(i);
      if (needs_pass_) facts.profile = &survey_.columns[i];
      auto [label, column] = infer_label(head, facts, data_.records);
      // A job that lists its features gets the initial values that Estimator would give it.
      label.start_logit =
          encoding_.is_inferred ? std::optional(label.start_logit.value_or(0)) : std::nullopt;
      label.may_be_missing = labels_.size() > 1;
      add_column(std::move(column), head.classes);
      if (facts.profile != nullptr && label.classes.empty()) {
        has_bad_cells_ |= facts.profile->numbers < survey_.rows;
      }
      encoding_.labels.push_back(std::move(label));
    }
  }

  /// Whether a column gets the very features that a source inferred for it.
  bool continues_old_table(const std::string& name) const {
    return earlier_.encoding && earlier_.encoding->is_inferred && inherited_column(name) &&
           old_by_column_.contains(folded(name));
  }

  InferredColumn continue_column(const std::string& name, const ColumnProfile& profile) const {
    InferredColumn result{inherited_column(name).value()};
    const auto [first, end] = old_by_column_.equal_range(folded(name));
    for (auto old = first; old != end; ++old) {
      Feature& feature = result.features.emplace_back(*old->second);
      feature.columns = {name};
      if (feature.kind == FeatureKind::vocabulary && profile.counts) {
        add_new_values(feature, profile, ColumnReader(result.column, 0, data_.records), true);
      }
      const bool was_deep =
          feature.is_numeric() ? feature.deep : feature.indicator || feature.embedding > 0;
      if (was_deep != job_.model.layers.empty()) continue;
      // The model has changed from linear to deep, or the other way.
      feature.deep = true;
      feature.wide = feature.indicator = false;
      feature.embedding = 0;
    }
    return result;
  }

  void add_table_features() {
    const bool has_listed_source = earlier_.encoding && !earlier_.encoding->is_inferred;
    const TableFacts table{.survey = survey_,
                           .options = data_.records,
                           .is_linear = job_.model.layers.empty(),
                           .is_plain = earlier_.is_from_tensorflow || has_listed_source ||
                                       !job_.model.takes_any_width(),
                           .columns = pass_.columns.size() - pass_.labels};
    std::set<std::string> taken;
    for (const ColumnQuestion& question : pass_.columns) taken.insert(folded(question.name));
    for (std::size_t i = pass_.labels; i < pass_.columns.size(); ++i) {
      const ColumnQuestion& question = pass_.columns[i];
      const ColumnProfile& profile = survey_.columns[i];
      InferredColumn found = continues_old_table(question.name)
                                 ? continue_column(question.name, profile)
                                 : infer_column(question, profile, table);
      std::ranges::move(found.notes, std::back_inserter(encoding_.notes));
      if (found.features.empty()) continue;
      has_bad_cells_ |= found.has_bad_cells;
      for (Feature& feature : found.features) {
        // A derived name, such as `sale_month`, may be that of another column.
        const bool is_derived = folded(feature.name) != folded(question.name);
        while (is_derived && !taken.insert(folded(feature.name)).second) feature.name += '_';
        if (table.is_plain && feature.is_numeric()) inherit_scaling(feature);
        if (needs_scale(feature)) measure_scale(feature, profile, found.column.type);
        encoding_.features.push_back(std::move(feature));
      }
      add_column(std::move(found.column));
    }
    std::ranges::stable_sort(encoding_.features, {},
                             [](const Feature& feature) { return lower_case(feature.name); });
    if (encoding_.features.empty()) {
      throw InputError("the training data has no usable column besides the label. {}",
                       name_list(encoding_.notes));
    }
  }

  /// The column of listed features, if its type needs no look at its categories.
  std::optional<Column> known_column(const std::string& name, const ColumnUse& use) const {
    if (auto inherited = inherited_column(name)) return inherited;
    std::optional<ColumnType> type = given_type(name);
    if (!type && use.as_date) type = ColumnType::date;
    if (!type && earlier_.is_from_tensorflow)
      type = type_that_separates(use.listed, ColumnType::trimmed);
    if (!type && !use.as_categories) type = use.as_ids ? ColumnType::integer : ColumnType::number;
    if (!type) return std::nullopt;
    const bool holds_numbers = use.as_numbers || use.as_ids;
    return Column{name, *type, usual_missing_markers(holds_numbers ? ColumnType::number : *type)};
  }

  const ColumnProfile* profile_of(const std::string& name, char separator) const {
    const auto asked = asked_.find({name, separator});
    return asked == asked_.end() ? nullptr : &survey_.columns[asked->second];
  }

  Column listed_column(const std::string& name, const ColumnUse& use) const {
    const ColumnProfile* profile = profile_of(name, use.separator);
    if (auto known = known_column(name, use)) {
      const bool is_open = known->type == ColumnType::number && !given_type(name);
      if (is_open && profile != nullptr && profile->spelt_dates > 0 && holds_dates(*profile)) {
        known->type = ColumnType::date;
      }
      if (profile != nullptr && known->date_order == DateOrder::unknown) {
        known->date_order = profile->date_order;
      }
      return *known;
    }
    if (glanced_.contains(name)) profile = &glimpse_.columns[glanced_.at(name)];
    if (use.separator != 0) refuse_weighted_values(name, *profile);
    const ColumnType type = type_that_separates(use.listed, category_type(*profile));
    return {.name = name,
            .type = type,
            .missing = missing_markers(use.as_numbers ? ColumnType::number : type, *profile),
            .date_order = profile->date_order};
  }

  void add_listed_features() {
    for (const auto& [name, use] : uses_) add_column(listed_column(name, use), use.listed);
    for (Feature& feature : encoding_.features) {
      if (feature.columns.empty()) continue;
      const Column& column = column_named(feature.columns.front());
      const ColumnProfile* profile = profile_of(column.name, feature.separator);
      const ColumnReader reader(column, 0, data_.records);
      if (needs_scale(feature)) {
        measure_scale(feature, *profile, column.type);
        const std::uint64_t good = profile->numbers + profile->truths + profile->spelt_dates;
        has_bad_cells_ |= good < profile->filled();
      }
      if (feature.kind != FeatureKind::vocabulary) continue;
      if (feature.values.empty()) {
        measure_values(feature, column, *profile, reader);
      } else if (Vocabulary(feature.values, reader).size() < feature.values.size()) {
        throw InputError(
            "some values of the feature `{}` are one value in a column of type {}; remove the "
            "repeats, or make the column `exact` in `data.types`",
            feature.name, column_type_names()[static_cast<std::size_t>(column.type)]);
      }
    }
  }

  void measure_values(Feature& feature, const Column& column, const ColumnProfile& profile,
                      const ColumnReader& reader) {
    if (const Feature* old = old_feature(feature)) feature.values = old->values;
    add_new_values(feature, profile, reader, false);
    if (feature.values.empty()) throw InputError("the column {} is empty", in_quotes(column.name));
    std::string note = note_on_spellings(column, profile, reader);
    if (!note.empty()) encoding_.notes.push_back(std::move(note));
  }

  void choose_uses() {
    std::set<std::string> crossed;
    for (const Feature& feature : encoding_.features) {
      crossed.insert(feature.crossed_features.begin(), feature.crossed_features.end());
    }
    for (Feature& feature : encoding_.features) {
      const bool only_feeds_a_cross = !feature.is_numeric() && crossed.contains(feature.name);
      if (!only_feeds_a_cross) choose_use(feature, job_.model.layers.empty());
    }
  }

  /// The survey knows that there is one, and only reading the rows as a model does can name it.
  void find_first_bad_row() const {
    if (input_.arrays != nullptr) return;
    Dataset({input_.paths()}, data_, encoding_, {}, nullptr).each_part([](const Examples&) {
      return true;
    });
  }

  const Job& job_;
  const DataSpec& data_;
  const InferenceInput& input_;
  const EarlierEncoding& earlier_;
  // These three go by folded names.
  std::map<std::string, const Column*> old_columns_;
  std::multimap<std::string, const Feature*> old_features_;
  std::multimap<std::string, const Feature*> old_by_column_;
  std::set<std::string> labels_;

  std::map<std::string, ColumnUse> uses_;
  SurveyPlan pass_;
  bool needs_pass_ = false;
  std::map<std::pair<std::string, char>, std::size_t> asked_;  // By column and separator.
  Survey survey_;
  SurveyPlan glance_;
  std::map<std::string, std::size_t> glanced_;
  Survey glimpse_;

  Encoding encoding_;
  std::map<std::string, std::size_t> column_places_;
  bool has_bad_cells_ = false;
};

}  // namespace

Encoding infer_encoding(const Job& job, const InferenceInput& input, const EarlierEncoding& earlier,
                        const Log& log) {
  return Inference(job, input, earlier).run(log);
}

Encoding extend_vocabularies(const Job& job, Encoding encoding, const Names& paths) {
  std::set<std::string> listed;
  for (const Feature& feature : job.features.value_or(std::vector<Feature>())) {
    if (!feature.values.empty()) listed.insert(feature.name);
  }
  std::map<std::string, const Column*> columns;
  for (const Column& column : encoding.columns) columns[column.name] = &column;
  SurveyPlan plan;
  std::vector<Feature*> measured;
  for (Feature& feature : encoding.features) {
    if (feature.kind != FeatureKind::vocabulary || listed.contains(feature.name)) continue;
    measured.push_back(&feature);
    plan.columns.push_back({.name = feature.columns.front(),
                            .separator = feature.separator,
                            .type = columns.at(feature.columns.front())->type,
                            .max_values = max_listed_values});
  }
  encoding.rows = 0;
  encoding.notes.clear();
  if (measured.empty()) return encoding;
  const Survey survey = run_survey(plan, paths, job.data);
  encoding.rows = survey.rows;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    Feature& feature = *measured[i];
    const ColumnReader reader(*columns.at(feature.columns.front()), 0, job.data.records);
    const std::size_t added =
        add_new_values(feature, survey.columns[i], reader, encoding.is_inferred);
    if (added == 0) continue;
    encoding.notes.push_back(
        fmt::format("feature {}: {} unseen values join its vocabulary", feature.name, added));
  }
  return encoding;
}

}  // namespace troupe
