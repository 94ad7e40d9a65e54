#include "model/features/label_inference.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/error.hpp"
#include "model/features/column_types.hpp"
#include "model/features/vocabulary.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t max_auto_classes = 20;

/// 1 for a word that names the event of interest, -1 for one that names its absence, else 0.
int leaning_of(const std::string& word) {
  static const std::set<std::string> events{
      "positive", "pos",     "+",        "on",        "fraud",    "fraudulent", "click",
      "clicked",  "spam",    "churn",    "churned",   "default",  "malignant",  "anomaly",
      "present",  "success", "survived", "converted", "purchase", "win",        "ja",
      "oui",      "si",      "sí",       "wahr",      "vrai"};
  static const std::set<std::string> absences{
      "negative", "neg",  "-",      "off",    "none",    "legit",  "legitimate",
      "genuine",  "ham",  "normal", "benign", "healthy", "absent", "other",
      "ok",       "nein", "non",    "falsch", "faux"};
  if (const auto truth = parse_boolean(word); truth && word != "f") return *truth ? 1 : -1;
  if (events.contains(word) || word.starts_with('>')) return 1;
  if (absences.contains(word) || word.starts_with('<')) return -1;
  for (const char* negation : {"no", "not", "non"}) {
    for (const char joint : {' ', '_', '-'}) {
      if (word.starts_with(std::string(negation) + joint)) return -1;
    }
  }
  return 0;
}

/// As "unsafe" is of "safe".
bool is_negation_of(const std::string& word, const std::string& other) {
  return std::ranges::any_of(Names{"no", "not", "non", "un", "in", "dis"},
                             [&](const std::string& prefix) { return word == prefix + other; });
}

bool is_regression(const HeadSpec& head) {
  return head.type == "regressor" || head.standardize.has_value();
}

bool inherits_scale(const HeadSpec& head, const LabelFacts& facts) {
  return facts.earlier != nullptr && facts.earlier->classes.empty() && head.type != "classifier" &&
         head.standardize.value_or(true);
}

bool is_all_shares(const ColumnProfile& profile) {
  const Moments& moments = profile.first_numbers.moments();
  return holds_numbers(profile) && profile.fractions > 0 && moments.least >= 0 && moments.most <= 1;
}

bool looks_like_regression(const ColumnProfile& profile, const RecordOptions& options) {
  if (!holds_numbers(profile)) return false;
  if (!profile.counts || !profile.counts->is_exact()) return true;
  if (profile.fractions > 0) {
    return profile.counts->distinct() > max_auto_classes || !holds_decimal_codes(profile);
  }
  const ColumnType type = ColumnType::integer;
  const ColumnReader reader({.type = type, .missing = usual_missing_markers(type)}, 0, options);
  return categories_of(profile, reader).size() > max_auto_classes;
}

void put_positive_last(const HeadSpec& head, const std::vector<Category>& categories,
                       const ColumnReader& reader, Names& classes) {
  if (!head.positive.empty()) {
    const auto named =
        std::ranges::find(categories, reader.canonical(head.positive), &Category::key);
    if (classes.size() != 2 || named == categories.end()) {
      throw InputError("{}: `positive` should be one of two classes, and the label {} has {}",
                       head.where, in_quotes(head.label), name_list(classes));
    }
    if (classes.front() == named->spelling) std::ranges::reverse(classes);
    return;
  }
  if (classes.size() != 2) return;
  if (is_first_positive(classes[0], classes[1], categories[0].count < categories[1].count)) {
    std::ranges::reverse(classes);
  }
}

void require_few_classes(const std::string& label, const ValueCounts& counts) {
  const bool is_mostly_unique =
      counts.distinct() > 100 && counts.distinct() > 0.5 * static_cast<double>(counts.total());
  if (counts.is_exact() && !is_mostly_unique) return;
  throw InputError(
      "the label {} has about {:.0f} different values in {} rows, too many for classes. For "
      "numbers use `head: {{type: regressor}}`; else give `classes`",
      in_quotes(label), counts.distinct(), counts.total());
}

/// The source's classes keep their places, if the data has any of them.
bool extend_earlier_classes(const LabelFacts& facts, const std::vector<Category>& categories,
                            const ColumnReader& reader, Names& classes) {
  if (facts.earlier == nullptr) return false;
  const Names& earlier = facts.earlier->classes;
  const Vocabulary known(earlier, reader);
  Names extended = earlier;
  for (const Category& category : categories) {
    if (!known.find(category.key)) extended.push_back(category.spelling);
  }
  const bool overlaps = extended.size() < earlier.size() + categories.size();
  if (!overlaps || (!facts.keeps_earlier_classes && extended.size() > categories.size())) {
    return false;
  }
  classes = std::move(extended);
  return true;
}

void find_classes(const HeadSpec& head, const LabelFacts& facts, const RecordOptions& options,
                  Label& label, Column& column) {
  const ColumnProfile& profile = *facts.profile;
  require_few_classes(head.label, profile.counts.value());
  const ColumnType found = category_type(profile);
  // Labels that differ as text stay apart, even where they are equal as numbers.
  label.type = facts.given_type.value_or(found == ColumnType::number ? ColumnType::text : found);
  column = {.name = head.label,
            .type = label.type,
            .missing = missing_markers(label.type, profile),
            .date_order = profile.date_order};
  const ColumnReader reader(column, 0, options);
  const auto categories = categories_of(profile, reader);
  if (!head.positive.empty() || !extend_earlier_classes(facts, categories, reader, label.classes)) {
    for (const Category& category : categories) label.classes.push_back(category.spelling);
    // TensorFlow's weights are for the order of its `label_vocabulary`, which is mostly sorted.
    if (!facts.is_from_tensorflow || !head.positive.empty()) {
      put_positive_last(head, categories, reader, label.classes);
    }
  }
  if (label.classes.size() == 2 && categories.size() == 2) {
    const bool is_reversed = reader.canonical(label.classes[0]) != categories[0].key;
    const double odds =
        static_cast<double>(categories[1].count) / static_cast<double>(categories[0].count);
    label.start_logit = static_cast<float>(std::log(is_reversed ? 1 / odds : odds));
  }
  if (label.classes.empty()) throw InputError("the label {} is empty", in_quotes(head.label));
  if (label.classes.size() == 1) {
    throw InputError("the label {} is {} in every row; a classifier needs two classes or more",
                     in_quotes(head.label), in_quotes(label.classes.front()));
  }
}

/// The type of classes that the job lists.
ColumnType type_of_listed(const Names& classes) {
  const auto all = [&](auto test) { return std::ranges::all_of(classes, test); };
  ColumnType type = ColumnType::text;
  if (all([](auto& name) { return parse_boolean(name) && name.size() > 1; }))
    type = ColumnType::boolean;
  if (all([](auto& name) { return parse_integer(name).has_value(); })) type = ColumnType::integer;
  return type_that_separates(classes, type);
}

}  // namespace

bool is_first_positive(const std::string& first, const std::string& second, bool first_is_rarer) {
  const auto first_number = parse_number<double>(first, Decimal::point);
  const auto second_number = parse_number<double>(second, Decimal::point);
  if (first_number && second_number) return *first_number > *second_number;
  const std::string one = folded(first);
  const std::string other = folded(second);
  if (leaning_of(one) != leaning_of(other)) return leaning_of(one) > leaning_of(other);
  if (is_negation_of(one, other) || is_negation_of(other, one)) return is_negation_of(other, one);
  return first_is_rarer;
}

bool needs_profile(const HeadSpec& head, const LabelFacts& facts) {
  const bool is_unscaled =
      is_regression(head) && !head.standardize.value_or(!facts.is_from_tensorflow);
  const bool is_given = head.custom || !head.classes.empty() || head.mean || is_unscaled;
  return !is_given && !inherits_scale(head, facts);
}

std::pair<Label, Column> infer_label(const HeadSpec& head, const LabelFacts& facts,
                                     const RecordOptions& options) {
  Label label{head.label, head.classes, head.mean.value_or(0), head.stddev.value_or(1)};
  const ColumnType number = facts.given_type.value_or(ColumnType::number);
  Column column{head.label, number, usual_missing_markers(ColumnType::number)};
  const ColumnProfile* profile = needs_profile(head, facts) ? facts.profile : nullptr;
  const bool is_category = facts.given_type && *facts.given_type != ColumnType::number &&
                           *facts.given_type != ColumnType::integer;
  if (profile == nullptr) {
    if (!head.custom && !head.mean && head.classes.empty() && inherits_scale(head, facts)) {
      label.mean = facts.earlier->mean;
      label.stddev = facts.earlier->stddev;
    }
  } else if (head.type == "classifier" && !is_category && is_all_shares(*profile)) {
    label.classes = {"0", "1"};
  } else if (is_regression(head) ||
             (head.type == "auto" && !is_category && looks_like_regression(*profile, options))) {
    if (head.standardize.value_or(!facts.is_from_tensorflow)) {
      label.mean = static_cast<float>(profile->first_numbers.moments().mean);
      label.stddev = static_cast<float>(profile->first_numbers.moments().stddev());
    }
  } else {
    find_classes(head, facts, options, label, column);
    label.is_soft = label.classes == Names{"0", "1"};
    return {label, column};
  }
  if (!label.classes.empty()) {
    label.type = facts.given_type.value_or(type_of_listed(label.classes));
    label.is_soft = label.classes == Names{"0", "1"};
    column = {head.label, label.type, usual_missing_markers(label.type)};
  }
  return {label, column};
}

}  // namespace troupe
