#include "model/features/inference.hpp"

#include <algorithm>
#include <cmath>

#include "model/features/encoder.hpp"
#include "model/features/survey.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_listed_values = 10'000'000;
constexpr std::size_t most_inferred_values = 20'000;
constexpr std::size_t most_auto_classes = 20;
constexpr std::uint64_t most_indicator_ids = 50;

bool is_named_like_an_id(const std::string& column) {
  const std::string name = lower_case(column);
  return name == "id" || name == "index" || name == "no" || name == "row" ||
         name.ends_with("_id") || name.ends_with(" id") || name.starts_with("unnamed") ||
         column.ends_with("Id") || column.ends_with("ID");
}

class Inference {
 public:
  Inference(const Job& job, const Arrays* arrays, const EarlierEncoding& earlier)
      : job_(job), arrays_(arrays), earlier_(earlier) {}

  Encoding run(const Log& log) {
    if (arrays_ != nullptr) {
      encoding_.array_shape = arrays_->shape;
    } else if (job_.features) {
      encoding_.features = *job_.features;
    } else {
      guess_features();
    }
    for (Feature& feature : encoding_.features) feature_surveys_.push_back(plan(feature));
    for (const HeadSpec& head : job_.model.heads) label_surveys_.push_back(plan(head));
    if (arrays_ != nullptr) {
      survey_array_labels();
    } else if (!survey_.columns.empty()) {
      run_survey(job_.data, survey_, log);
    }
    encoding_.rows = survey_.rows;
    complete_features();
    for (std::size_t i = 0; i < label_surveys_.size(); ++i) {
      if (const auto at = label_surveys_[i]) {
        complete(job_.model.heads[i], survey_.columns[*at], encoding_.labels[i]);
      }
    }
    return std::move(encoding_);
  }

 private:
  using SurveyIndex = std::optional<std::size_t>;

  const std::vector<ColumnGuess>& guesses() {
    if (guesses_.empty()) guesses_ = guess_columns(job_.data);
    return guesses_;
  }

  void guess_features() {
    encoding_.is_inferred = true;
    for (const ColumnGuess& guess : guesses()) {
      const auto is_its_label = [&](const HeadSpec& head) {
        return same_name(head.label, guess.column);
      };
      if (same_name(guess.column, job_.data.weight) || same_name(guess.column, job_.data.label) ||
          std::ranges::any_of(job_.model.heads, is_its_label)) {
        continue;
      }
      Feature& feature = encoding_.features.emplace_back();
      feature.kind = guess.width > 0 ? FeatureKind::numeric : FeatureKind::vocabulary;
      feature.name = guess.column;
      feature.columns = {guess.column};
      feature.width = std::max(guess.width, 1);
    }
    std::ranges::stable_sort(encoding_.features, {},
                             [](auto& feature) { return lower_case(feature.name); });
  }

  SurveyIndex add(ColumnSurvey column) {
    survey_.columns.push_back(std::move(column));
    return survey_.columns.size() - 1;
  }

  void inherit_scaling(Feature& feature) const {
    if (!feature.normalize && earlier_.is_unscaled) feature.normalize = Normalization::none;
    if (!earlier_.encoding || !feature.mean.empty()) return;
    for (const Feature& old : earlier_.encoding->features) {
      if (old.is_numeric() && same_name(old.name, feature.name) && old.width == feature.width &&
          (!feature.normalize ||
           feature.normalize == old.normalize.value_or(Normalization::standard))) {
        feature.normalize = old.normalize;
        feature.mean = old.mean;
        feature.stddev = old.stddev;
      }
    }
  }

  SurveyIndex plan(Feature& feature) {
    const bool inferred = encoding_.is_inferred;
    if (feature.kind == FeatureKind::vocabulary && feature.values.empty()) {
      return add({feature.columns.front(),
                  feature.separator,
                  false,
                  {},
                  ValueCounts(inferred ? most_inferred_values : most_listed_values)});
    }
    if (!feature.is_numeric()) return std::nullopt;
    inherit_scaling(feature);
    if (!inferred && !needs_scale(feature)) return std::nullopt;
    ColumnSurvey column{feature.columns.front(), feature.separator, false,
                        std::vector<Moments>(feature.width)};
    if (inferred && is_named_like_an_id(feature.name))
      column.counts = ValueCounts(most_inferred_values);
    return add(std::move(column));
  }

  static bool needs_scale(const Feature& feature) {
    return feature.mean.empty() &&
           feature.normalize.value_or(Normalization::standard) == Normalization::standard;
  }

  bool has_numeric_label(const HeadSpec& head) {
    return arrays_ != nullptr || (job_.data.label_map.empty() &&
                                  std::ranges::any_of(guesses(), [&](const ColumnGuess& guess) {
                                    return same_name(guess.column, head.label) && guess.width == 1;
                                  }));
  }

  SurveyIndex plan(const HeadSpec& head) {
    const std::size_t index = encoding_.labels.size();
    Label& label = encoding_.labels.emplace_back(
        Label{head.label, head.classes, head.mean.value_or(0), head.stddev.value_or(1)});
    const bool regresses = head.type == "regressor" || head.standardize.has_value();
    if (head.custom || !head.classes.empty() || head.mean ||
        (regresses && !head.standardize.value_or(!earlier_.is_unscaled))) {
      return std::nullopt;
    }
    if (earlier_.encoding && index < earlier_.encoding->labels.size() &&
        head.type != "classifier") {
      const Label& old = earlier_.encoding->labels[index];
      if (old.classes.empty() && same_name(old.column, label.column)) {
        label = old;
        return std::nullopt;
      }
    }
    ColumnSurvey column{head.label, 0, true};
    const bool may_regress = regresses || (head.type == "auto" && has_numeric_label(head));
    if (may_regress) column.moments.resize(1);
    if (!regresses) column.counts = ValueCounts(may_regress ? most_auto_classes : most_classes);
    return add(std::move(column));
  }

  void survey_array_labels() {
    survey_.rows = arrays_->labels.size();
    for (ColumnSurvey& column : survey_.columns) {
      std::map<float, std::uint64_t> counts;
      for (const float label : arrays_->labels) {
        for (Moments& moments : column.moments) moments.add(label);
        column.whole_numbers &= label == std::floor(label);
        if (column.counts) ++counts[label];
      }
      for (const auto& [label, count] : counts) {
        column.counts->add(
            canonical_label(fmt::format("{}", label), Decimal::point, job_.data.label_map), count);
      }
    }
  }

  void complete(const HeadSpec& head, const ColumnSurvey& column, Label& label) const {
    if (!column.moments.empty() &&
        !(column.counts && column.counts->is_exact() && column.whole_numbers)) {
      if (!head.standardize.value_or(!earlier_.is_unscaled)) return;
      label.mean = static_cast<float>(column.moments[0].mean);
      label.stddev = column.moments[0].stddev();
      return;
    }
    const ValueCounts& counts = column.counts.value();
    if (!counts.is_exact() || (counts.distinct() > 100 &&
                               counts.distinct() > 0.5 * static_cast<double>(counts.total()))) {
      throw InputError(
          "the label {} has about {:.0f} different values in {} rows, too many for classes. For "
          "numbers use `head: {{type: regressor}}`; else give `classes`",
          in_quotes(label.column), counts.distinct(), counts.total());
    }
    label.classes = counts.values();
    if (label.classes.size() < 2) {
      throw InputError("the label {} is {} in every row; a classifier needs two classes or more",
                       in_quotes(label.column), in_quotes(label.classes.at(0)));
    }
  }

  /// Why an inferred feature would only let the model learn the rows by heart; empty if it is fine.
  std::string reason_to_drop(const ColumnSurvey& column) const {
    const bool numeric = !column.moments.empty();
    const double filled =
        numeric ? column.moments[0].count : static_cast<double>(column.counts.value().total());
    if (filled == 0) return "it is empty";
    if (filled < 20 || (numeric && !column.whole_numbers) || encoding_.features.size() == 1)
      return "";
    if (column.counts && column.counts->distinct() > 0.9 * filled)
      return "nearly every row has its own value";
    if (!numeric) return "";
    // Whole numbers with the range and the variance of 1 to n are a row number.
    const Moments& moments = column.moments[0];
    const bool counts_up =
        moments.most - moments.least + 1 == filled &&
        std::abs(12 * moments.squares / (filled * (filled * filled - 1)) - 1) < 1e-9;
    return counts_up ? "it numbers the rows" : "";
  }

  void complete(const ColumnSurvey& column, Feature& feature) const {
    if (feature.is_numeric()) {
      if (!needs_scale(feature)) return;
      for (const Moments& moments : column.moments) {
        feature.mean.push_back(static_cast<float>(moments.mean));
        feature.stddev.push_back(moments.stddev());
      }
      return;
    }
    const ValueCounts& counts = column.counts.value();
    if (counts.is_exact()) {
      // In a long tail, a value seen once teaches nothing but that row's label.
      const bool prune = encoding_.is_inferred && counts.distinct() > most_indicator_ids;
      feature.values = counts.values(prune && !counts.values(2).empty() ? 2 : 1);
      if (feature.values.empty())
        throw InputError("the column {} is empty", in_quotes(column.column));
    } else if (encoding_.is_inferred) {
      feature.kind = FeatureKind::hashed;
      feature.buckets = static_cast<std::int64_t>(4 * counts.distinct());
    } else {
      throw InputError("the column {} has over {} values; make it a `hashed` feature",
                       in_quotes(column.column), most_listed_values);
    }
  }

  /// Values count as they are spelt, as in TensorFlow, which may surprise whoever typed them.
  void note_spellings(const Feature& feature) {
    std::unordered_map<std::string, const std::string*> seen;
    for (const std::string& value : feature.values) {
      std::string plain = lower_case(value);
      if (plain.ends_with('.')) plain.pop_back();
      const auto [earlier, is_new] = seen.try_emplace(plain, &value);
      if (is_new) continue;
      return encoding_.notes.push_back(
          fmt::format("warning: column {} has {} and {}, which count as different values; spell "
                      "them alike if they are one",
                      feature.name, in_quotes(*earlier->second), in_quotes(value)));
    }
  }

  /// Gives a feature that the job sends nowhere a place in the model.
  void choose_use(Feature& feature) const {
    const bool linear = job_.model.layers.empty();
    if (feature.is_numeric()) {
      if (linear) feature.deep = false;
      feature.wide |= !feature.deep;
      return;
    }
    const auto crosses_it = [&](const Feature& other) {
      return std::ranges::count(other.crossed_features, feature.name) > 0;
    };
    if (feature.wide || feature.indicator || feature.embedding > 0 ||
        std::ranges::any_of(encoding_.features, crosses_it)) {
      return;
    }
    const std::uint64_t ids = feature.id_count();
    feature.wide = linear;
    feature.indicator = !linear && ids > 0 && ids <= most_indicator_ids;
    if (feature.wide || feature.indicator) return;
    feature.embedding = ids > 0 && ids <= 1000 ? 8 : 16;
    feature.init_stddev = feature.init_stddev.value_or(0.01F);
  }

  void complete_features() {
    std::vector<Feature> kept;
    for (std::size_t i = 0; i < encoding_.features.size(); ++i) {
      Feature feature = encoding_.features[i];
      if (const auto at = feature_surveys_[i]) {
        const std::string reason =
            encoding_.is_inferred ? reason_to_drop(survey_.columns[*at]) : "";
        if (!reason.empty()) {
          encoding_.notes.push_back(fmt::format(
              "column {} is left out, as {}; list `features` to use it", feature.name, reason));
          continue;
        }
        complete(survey_.columns[*at], feature);
      }
      if (feature_surveys_[i]) note_spellings(feature);
      choose_use(feature);
      kept.push_back(std::move(feature));
    }
    encoding_.features = std::move(kept);
    if (encoding_.features.empty() && arrays_ == nullptr) {
      throw InputError("the training data has no usable column besides the label. {}",
                       joined(encoding_.notes, "; "));
    }
  }

  const Job& job_;
  const Arrays* arrays_;
  const EarlierEncoding& earlier_;
  Encoding encoding_;
  Survey survey_;
  std::vector<ColumnGuess> guesses_;
  std::vector<SurveyIndex> feature_surveys_;
  std::vector<SurveyIndex> label_surveys_;
};

}  // namespace

Encoding infer_encoding(const Job& job, const Arrays* arrays, const EarlierEncoding& earlier,
                        const Log& log) {
  return Inference(job, arrays, earlier).run(log);
}

}  // namespace troupe
