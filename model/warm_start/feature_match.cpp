#include "model/warm_start/feature_match.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

bool same_names(const Names& a, const Names& b) { return std::ranges::equal(a, b, same_name); }

/// Whether weights that were learned for one feature hold for the other. Values, and the number of
/// ids of an identity, may differ, since rows follow them.
bool same_meaning(const Feature& a, const Feature& b) {
  const bool is_hashed = a.kind == FeatureKind::hashed || a.kind == FeatureKind::crossed;
  const auto scaling = [](const Feature& feature) {
    return feature.normalize.value_or(Normalization::standard);
  };
  // Format 1 stored boundaries as floats.
  const auto as_float = [](double edge) { return static_cast<float>(edge); };
  return a.kind == b.kind && same_names(a.columns, b.columns) && a.width == b.width &&
         scaling(a) == scaling(b) && a.part == b.part && a.knots == b.knots &&
         a.taming == b.taming &&
         std::ranges::equal(a.boundaries, b.boundaries, {}, as_float, as_float) &&
         same_names(a.crossed_features, b.crossed_features) &&
         (!is_hashed || (a.buckets == b.buckets && a.hash_key == b.hash_key));
}

/// One thing that a model makes of a feature. Two features may share a name if their uses differ.
struct Use {
  enum class Kind : std::uint8_t { feature, numbers, indicator, embedding, linear };

  Kind kind;
  const Feature* feature;
  std::size_t feature_index;
  std::optional<std::size_t> part;  ///< Its place in the deep input.
  std::size_t width = 0;            ///< Of that part.
  std::optional<std::size_t> variable;
};

Use deep_use(const Encoding& encoding, const InputPlan& input, std::size_t index) {
  using PartKind = InputPlan::DeepPart::Kind;
  const InputPlan::DeepPart& part = input.deep[index];
  Use use{.kind = Use::Kind::numbers,
          .feature = &encoding.features[part.feature],
          .feature_index = part.feature,
          .part = index,
          .width = part.width};
  if (part.kind == PartKind::indicator) use.kind = Use::Kind::indicator;
  if (part.kind == PartKind::embedding) {
    use.kind = Use::Kind::embedding;
    use.variable = part.variable;
  }
  return use;
}

/// The features themselves come first, each at its own index.
std::vector<Use> list_uses(const Encoding& encoding, const InputPlan& input) {
  std::vector<Use> uses;
  if (!encoding.array_shape.empty()) return uses;
  for (std::size_t i = 0; i < encoding.features.size(); ++i)
    uses.push_back(
        {.kind = Use::Kind::feature, .feature = &encoding.features[i], .feature_index = i});
  for (std::size_t i = 0; i < input.deep.size(); ++i) uses.push_back(deep_use(encoding, input, i));
  for (const auto* parts : {&input.wide_ids, &input.wide_numbers}) {
    for (const InputPlan::WidePart& part : *parts) {
      uses.push_back({.kind = Use::Kind::linear,
                      .feature = &encoding.features[part.feature],
                      .feature_index = part.feature,
                      .variable = part.variable});
    }
  }
  return uses;
}

/// Finds for each of today's uses the old one that it continues. No old one is taken twice.
class UseMatcher {
 public:
  UseMatcher(const std::vector<Use>& old_uses, const std::vector<Use>& uses)
      : old_uses_(old_uses),
        uses_(uses),
        old_crossable_(crossable_features(old_uses)),
        crossable_(crossable_features(uses)),
        matches_(uses.size()),
        is_taken_(old_uses.size()) {}

  const Use* match(std::size_t use) const { return matches_[use]; }
  bool is_taken(std::size_t old_use) const { return is_taken_[old_use]; }

  /// Pairs those that are left and have the same meaning, if `spell` gives their names alike.
  void match_names(FunctionRef<std::string(const std::string&)> spell) {
    std::map<std::pair<Use::Kind, std::string>, std::vector<std::size_t>> candidates;
    for (std::size_t i = 0; i < old_uses_.size(); ++i)
      candidates[{old_uses_[i].kind, spell(old_uses_[i].feature->name)}].push_back(i);
    for (std::size_t i = 0; i < uses_.size(); ++i) {
      for (const std::size_t old : candidates[{uses_[i].kind, spell(uses_[i].feature->name)}]) {
        if (continues(old_uses_[old], uses_[i])) pair_if_free(old, i);
      }
    }
  }

  void pair_if_free(std::size_t old_use, std::size_t use) {
    if (matches_[use] != nullptr || is_taken_[old_use]) return;
    matches_[use] = &old_uses_[old_use];
    is_taken_[old_use] = true;
  }

 private:
  using FeaturesByName = std::unordered_map<std::string_view, const Feature*>;

  static FeaturesByName crossable_features(const std::vector<Use>& uses) {
    FeaturesByName features;
    for (const Use& use : uses) {
      if (use.feature->can_be_crossed()) features.emplace(use.feature->name, use.feature);
    }
    return features;
  }

  /// A cross hashes the ids of other features, so its rows hold only while their values keep them.
  bool crosses_same_ids(const Feature& old_cross, const Feature& cross) const {
    for (std::size_t i = 0; i < cross.crossed_features.size(); ++i) {
      const Feature& old = *old_crossable_.at(old_cross.crossed_features[i]);
      const Feature& now = *crossable_.at(cross.crossed_features[i]);
      const auto [old_rest, rest] = std::ranges::mismatch(old.values, now.values);
      const bool values_moved = old_rest != old.values.end() && rest != now.values.end();
      if (values_moved || !same_meaning(old, now)) return false;
    }
    return true;
  }

  bool continues(const Use& old, const Use& use) const {
    if (!same_meaning(*old.feature, *use.feature)) return false;
    if (!crosses_same_ids(*old.feature, *use.feature)) return false;
    if (use.kind == Use::Kind::indicator) return true;
    if (use.kind == Use::Kind::embedding && !same_name(old.feature->shared, use.feature->shared))
      return false;
    return old.width == use.width;
  }

  const std::vector<Use>& old_uses_;
  const std::vector<Use>& uses_;
  FeaturesByName old_crossable_;
  FeaturesByName crossable_;
  std::vector<const Use*> matches_;
  std::vector<bool> is_taken_;
};

/// A job that maps one feature's variable to another's says that the two are one. Returns for each
/// use the old one that it is mapped to, if their rows correspond.
std::vector<std::optional<std::size_t>> find_renamed(const std::vector<Use>& old_uses,
                                                     const std::vector<Variable>& old_variables,
                                                     const std::vector<Use>& uses,
                                                     const std::vector<Variable>& variables,
                                                     const WarmStartSpec& spec) {
  std::unordered_map<std::string_view, std::size_t> owners;
  for (std::size_t i = 0; i < old_uses.size(); ++i) {
    if (old_uses[i].variable) owners.emplace(old_variables[*old_uses[i].variable].name, i);
  }
  std::vector<std::optional<std::size_t>> renamed(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Use& use = uses[i];
    if (!use.variable) continue;
    const auto entry = spec.names.find(variables[*use.variable].name);
    if (entry == spec.names.end() || !owners.contains(entry->second)) continue;
    const std::size_t owner = owners.at(entry->second);
    const Use& old = old_uses[owner];
    const bool rows_correspond = old.feature->kind == use.feature->kind &&
                                 (use.feature->kind == FeatureKind::vocabulary ||
                                  old.feature->id_count() == use.feature->id_count());
    if (old.kind == use.kind && old.width == use.width && rows_correspond) renamed[i] = owner;
  }
  return renamed;
}

/// The old values that a job gives, by the lower-case name of their feature or label.
std::map<std::string, const Names*> given_values(const Encoding& encoding,
                                                 const WarmStartSpec& spec) {
  std::set<std::string_view> known;
  for (const Feature& feature : encoding.features) {
    if (!feature.values.empty()) known.insert(feature.name);
  }
  for (const Label& label : encoding.labels) known.insert(label.column);
  std::map<std::string, const Names*> given;
  for (const VocabularyRemap& remap : spec.vocabularies) {
    if (!known.contains(remap.feature)) {
      throw InputError(
          "`warm_start.vocabularies` has `{}`, which is no vocabulary feature and no label",
          remap.feature);
    }
    given[lower_case(remap.feature)] = &remap.old_values;
  }
  return given;
}

void set_old_values(const std::map<std::string, const Names*>& given, Encoding& old) {
  // Features that share an embedding have the same ids, so the values of one serve for all.
  std::map<std::string, const Names*> by_shared_name;
  for (const Feature& feature : old.features) {
    const auto found = given.find(lower_case(feature.name));
    if (found != given.end() && !feature.shared.empty())
      by_shared_name[feature.shared] = found->second;
  }
  for (Feature& feature : old.features) {
    if (feature.kind != FeatureKind::vocabulary) continue;
    const auto own = given.find(lower_case(feature.name));
    const auto shared = by_shared_name.find(feature.shared);
    if (own == given.end() && shared == by_shared_name.end()) continue;
    feature.values = own != given.end() ? *own->second : *shared->second;
    feature.default_id.reset();  // It may lie beyond these values, and it moves no row.
  }
  for (Label& label : old.labels) {
    const auto found = given.find(lower_case(label.column));
    if (found != given.end()) label.classes = *found->second;
  }
}

std::vector<std::string> list_changes(const std::vector<Use>& old_uses,
                                      const std::vector<Use>& uses, const UseMatcher& matcher) {
  std::map<std::string, const Feature*> gone;
  for (std::size_t i = 0; i < old_uses.size(); ++i) {
    if (old_uses[i].kind == Use::Kind::feature && !matcher.is_taken(i))
      gone.emplace(lower_case(old_uses[i].feature->name), old_uses[i].feature);
  }
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i].kind != Use::Kind::feature || matcher.match(i) != nullptr) continue;
    const Feature& feature = *uses[i].feature;
    const auto namesake = gone.find(lower_case(feature.name));
    if (namesake == gone.end()) {
      lines.push_back("new feature: " + feature.name);
      continue;
    }
    const char* const cause = feature.crossed_features.empty() ? "it" : "it, or what it crosses,";
    lines.push_back(fmt::format("new feature: {}, as {} differs from the source's ({})",
                                feature.name, cause, namesake->second->summary()));
    gone.erase(namesake);
  }
  for (const auto& entry : gone) lines.push_back("removed feature: " + entry.second->name);
  return lines;
}

/// A feature that stayed may feed the deep part in another form, such as an embedding in place of
/// an indicator.
void list_changed_forms(const std::vector<Use>& uses, const InputPlan& input,
                        const UseMatcher& matcher, std::vector<std::string>& lines) {
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Use& use = uses[i];
    const bool feature_stayed = matcher.match(use.feature_index) != nullptr;
    if (!use.part || !feature_stayed || matcher.match(i) != nullptr) continue;
    lines.push_back(fmt::format("new input: {}, as the source uses the feature {} in another form",
                                input.deep[*use.part].name, use.feature->name));
  }
}

/// The linear part's bias, which belongs to no feature.
std::size_t linear_bias(const InputPlan& input) {
  return input.tables[input.linear_table()].parts.front().variable;
}

}  // namespace

AxisMap map_ids(const Feature& old, const Feature& feature) {
  if (feature.kind == FeatureKind::vocabulary) {
    AxisMap map = AxisMap::of_values(old.values, feature.values);
    AxisMap oov_buckets{.old_size = static_cast<std::uint64_t>(old.buckets),
                        .new_size = static_cast<std::uint64_t>(feature.buckets)};
    if (old.buckets == feature.buckets) oov_buckets = AxisMap::identity(feature.buckets);
    map.append(oov_buckets);
    return map;
  }
  AxisMap map{.old_size = old.id_count(), .new_size = feature.id_count()};
  const auto [smaller, larger] = std::minmax(map.old_size, map.new_size);
  const bool either_grows = smaller == 0;
  map.add({.old_first = 0, .new_first = 0, .count = either_grows ? larger : smaller});
  return map;
}

FeatureMatch::FeatureMatch(const Model& model, const std::optional<Encoding>& stored,
                           const WarmStartSpec& spec)
    : model_(model),
      old_encoding_(stored.value_or(model.encoding)),
      old_parts_(model.input.deep.size()),
      old_variables_(model.first_dense_variable) {
  set_old_values(given_values(model.encoding, spec), old_encoding_);
  std::vector<Variable> old_variables;
  old_input_ = plan_input(old_encoding_, model.heads.front().head->logits(), old_variables);
  match_features(old_variables, spec);
  if (model.input.wide_units > 0 && old_input_.wide_units > 0)
    old_variables_[linear_bias(model.input)] = {.name =
                                                    old_variables[linear_bias(old_input_)].name};
}

void FeatureMatch::match_features(const std::vector<Variable>& old_variables,
                                  const WarmStartSpec& spec) {
  const std::vector<Use> old_uses = list_uses(old_encoding_, old_input_);
  const std::vector<Use> uses = list_uses(model_.encoding, model_.input);
  UseMatcher matcher(old_uses, uses);
  matcher.match_names([](const std::string& name) { return name; });
  matcher.match_names([](const std::string& name) { return lower_case(name); });

  const auto renamed = find_renamed(old_uses, old_variables, uses, model_.variables, spec);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Use& use = uses[i];
    if (renamed[i]) {
      matcher.pair_if_free(*renamed[i], i);
      matcher.pair_if_free(old_uses[*renamed[i]].feature_index, use.feature_index);
    }
    const Use* old = matcher.match(i);
    if (use.part && old != nullptr) {
      const bool has_ids = use.kind == Use::Kind::indicator;
      old_parts_[*use.part] = {
          .part = *old->part,
          .columns = has_ids ? map_ids(*old->feature, *use.feature) : AxisMap::identity(use.width)};
    }
    const Use* owner = renamed[i] ? &old_uses[*renamed[i]] : old;
    if (use.variable && owner != nullptr) {
      old_variables_[*use.variable] = {.name = old_variables[*owner->variable].name,
                                       .old_feature = owner->feature,
                                       .feature = use.feature};
    }
  }
  changes_ = list_changes(old_uses, uses, matcher);
  list_changed_forms(uses, model_.input, matcher, changes_);
}

const Label* FeatureMatch::old_label(std::size_t head) const {
  const std::vector<Label>& labels = old_encoding_.labels;
  const auto has_its_column = [&](const Label& label) {
    return same_name(label.column, model_.encoding.labels[head].column);
  };
  // Several heads may learn one column, so the head in the same place comes first.
  if (head < labels.size() && has_its_column(labels[head])) return &labels[head];
  const auto found = std::ranges::find_if(labels, has_its_column);
  return found == labels.end() ? nullptr : &*found;
}

}  // namespace troupe
