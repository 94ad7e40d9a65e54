#include "model/features/table_inference.hpp"

#include <cmath>

#include "model/features/category_features.hpp"
#include "model/features/number_features.hpp"

namespace troupe {
namespace {

/// Fewer rows cannot show that a column only names them.
constexpr std::uint64_t min_rows_to_drop = 20;
/// Of all columns together. Wider tables get fewer ramps each, or none.
constexpr std::size_t max_table_ramps = 1024;
/// A column gets a ramp for so many rows, within these bounds.
constexpr std::size_t rows_per_column_ramp = 200;
constexpr std::size_t usual_column_ramps = 16;
constexpr std::size_t max_column_ramps = 32;
/// Each of the table's ramps needs so many rows, or it would learn their noise.
constexpr std::size_t rows_per_ramp = 2;
constexpr std::uint64_t min_telling_gaps = 10;

/// Whole numbers with the range and the variance of 1 to n are a row number.
bool numbers_the_rows(const ColumnProfile& profile) {
  const Moments& moments = profile.first_numbers.moments();
  const double count = moments.count;
  return profile.fractions == 0 && moments.most - moments.least + 1 == count &&
         std::abs(12 * moments.squares / (count * (count * count - 1)) - 1) < 1e-9;
}

class ColumnInference {
 public:
  ColumnInference(const ColumnQuestion& question, const ColumnProfile& profile,
                  const TableFacts& table)
      : question_(question), name_(question.name), profile_(profile), table_(table) {}

  InferredColumn run() {
    result_.column = {.name = name_, .date_order = profile_.date_order};
    if (profile_.filled() == 0) {
      leave_out("it is empty");
    } else if (is_date()) {
      add_date();
    } else if (is_number()) {
      add_number();
    } else {
      add_category();
    }
    return std::move(result_);
  }

 private:
  bool is_date() const {
    return question_.type ? question_.type == ColumnType::date : holds_dates(profile_);
  }

  bool is_number() const {
    if (question_.type) return question_.type == ColumnType::number;
    const bool is_id = is_named_like_a_category(name_) && profile_.fractions == 0;
    return holds_numbers(profile_) && !is_id;
  }

  bool may_drop() const {
    return profile_.filled() >= min_rows_to_drop && table_.columns > 1 && !question_.type;
  }

  void leave_out(const std::string& reason) {
    result_.notes.push_back(fmt::format(
        "column {} is left out, as {}; give it a type in `data.types` to use it", name_, reason));
  }

  void set_type(ColumnType type) {
    result_.column.type = type;
    result_.column.missing = missing_markers(type, profile_);
  }

  ColumnReader reader() const { return {result_.column, 0, table_.options}; }

  std::size_t ramp_budget() const {
    if (table_.is_linear || table_.is_plain) return 0;
    const std::size_t in_all = std::min(max_table_ramps, table_.telling_rows / rows_per_ramp);
    const std::size_t wanted = std::clamp(table_.telling_rows / rows_per_column_ramp,
                                          usual_column_ramps, max_column_ramps);
    return std::min(wanted, in_all / table_.columns);
  }

  void add_scalar(const NumberSummary& numbers) {
    if (table_.is_plain) {
      result_.features.push_back({.name = name_, .columns = {name_}});
      return;
    }
    result_.features.push_back(scaled_number(name_, numbers));
    if (auto ramps = ramps_of(name_, numbers, ramp_budget())) {
      result_.features.push_back(std::move(*ramps));
    }
    // That a value is missing often tells more than the value would.
    if (profile_.empty + profile_.markers >= min_telling_gaps) {
      result_.features.push_back({.name = name_ + "_missing",
                                  .columns = {name_},
                                  .part = ValuePart::missing,
                                  .normalize = Normalization::none});
    }
  }

  void add_date() {
    set_type(ColumnType::date);
    result_.column.usual_year = profile_.usual_year();
    result_.has_bad_cells = profile_.dates.moments().count < static_cast<double>(profile_.filled());
    add_scalar(profile_.dates);
    if (table_.is_plain) return;
    for (Feature& part : date_parts(name_, profile_.dates)) {
      result_.features.push_back(std::move(part));
    }
  }

  void add_number() {
    if (may_drop() && numbers_the_rows(profile_)) return leave_out("it numbers the rows");
    const bool is_whole = profile_.fractions == 0 && !question_.type;
    set_type(is_whole ? ColumnType::integer : ColumnType::number);
    result_.has_bad_cells = profile_.numbers + profile_.truths < profile_.filled();
    if (!profile_.later_numbers.empty()) {
      const auto width = static_cast<int>(profile_.later_numbers.size() + 1);
      result_.features.push_back({.name = name_, .columns = {name_}, .width = width});
      return;
    }
    add_scalar(profile_.first_numbers);
    if (table_.is_plain || !is_whole || !profile_.counts || !profile_.counts->is_exact()) return;
    // Ramps already tell a few values apart.
    const bool has_enough_ramps =
        profile_.counts->distinct() <= static_cast<double>(ramp_budget()) / 2;
    if (!has_enough_ramps &&
        acts_as_category(categories_of(profile_, reader()), table_.survey.signal)) {
      add_vocabulary(name_ + "_value");
    }
  }

  void add_category() {
    const ValueCounts& counts = profile_.counts.value();
    if (may_drop() && counts.distinct() > 0.9 * static_cast<double>(profile_.filled())) {
      return leave_out("nearly every row has its own value");
    }
    set_type(question_.type ? *question_.type : category_type(profile_));
    if (!counts.is_exact()) {
      result_.features.push_back({.kind = FeatureKind::hashed,
                                  .name = name_,
                                  .columns = {name_},
                                  .buckets = static_cast<std::int64_t>(4 * counts.distinct())});
      return;
    }
    add_vocabulary(name_);
    if (result_.features.empty()) leave_out("it is empty");
    std::string note = note_on_spellings(result_.column, profile_, reader());
    if (!note.empty()) result_.notes.push_back(std::move(note));
  }

  void add_vocabulary(const std::string& name) {
    Feature feature{.kind = FeatureKind::vocabulary, .name = name, .columns = {name_}};
    if (add_new_values(feature, profile_, reader(), true) > 0) {
      result_.features.push_back(std::move(feature));
    }
  }

  const ColumnQuestion& question_;
  const std::string& name_;
  const ColumnProfile& profile_;
  const TableFacts& table_;
  InferredColumn result_;
};

}  // namespace

InferredColumn infer_column(const ColumnQuestion& question, const ColumnProfile& profile,
                            const TableFacts& table) {
  return ColumnInference(question, profile, table).run();
}

}  // namespace troupe
