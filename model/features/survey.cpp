#include "model/features/survey.hpp"

#include <algorithm>

#include "model/features/column_types.hpp"
#include "model/features/label_encoder.hpp"
#include "model/input/block_pipeline.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::uint64_t long_pass_bytes = std::uint64_t{256} << 20U;
/// Real tables pack to a tenth or a twentieth. Reading all of a gzip bomb would take for ever.
constexpr std::uint64_t max_packing_ratio = 200;

/// A number that is the same for rows with the same label, and near for near ones.
double signal_of(const Cell& label, const Row& row) {
  double signal = 0;
  label.each_text(0, [&](std::string_view text) {
    const auto number = parse_number<double>(text, row.decimal);
    signal = number ? signed_log1p(*number) : static_cast<double>(fingerprint(folded(text)) >> 48U);
  });
  return signal;
}

class Surveyor {
 public:
  Surveyor(const SurveyPlan& plan, const DataSpec& data) : plan_(plan), map_(data.label_map) {
    for (const ColumnQuestion& question : plan.columns) {
      profilers_.emplace_back(question, profilers_.size(), data.records);
    }
  }

  Survey blank() const {
    Survey survey;
    survey.columns.reserve(profilers_.size());
    for (const ColumnProfiler& profiler : profilers_) survey.columns.push_back(profiler.blank());
    return survey;
  }

  void add(const Row& row, Survey& survey) const {
    const auto labels = row.cells.first(plan_.labels);
    const auto is_empty = [](const Cell& cell) { return cell.bytes.empty(); };
    if (!labels.empty() && std::ranges::all_of(labels, is_empty)) {
      throw BadRow{"the label is missing. Fill it in, or set `data.skip_bad_rows`", 0};
    }
    const double signal = plan_.wants_signal ? signal_of(labels.front(), row) : 0;
    survey.signal.add(signal);
    for (std::size_t i = 0; i < profilers_.size(); ++i) {
      if (i >= plan_.labels || map_.is_empty() || row.cells[i].bytes.empty()) {
        profilers_[i].add(row.cells[i], row, signal, survey.columns[i]);
        continue;
      }
      row.cells[i].each_text(0, [&](std::string_view text) {
        profilers_[i].add({map_.apply(text, row)}, row, signal, survey.columns[i]);
      });
    }
    ++survey.rows;
  }

 private:
  const SurveyPlan& plan_;
  LabelMap map_;
  std::vector<ColumnProfiler> profilers_;
};

/// The bytes that a pass would read. Throws an InputError for a gzip bomb.
std::uint64_t measure_pass(const std::vector<std::string>& paths) {
  std::uint64_t total = 0;
  for (const std::string& path : paths) {
    const std::uint64_t unpacked = measure_unpacked(path);
    total += unpacked;
    if (unpacked <= long_pass_bytes || unpacked / max_packing_ratio <= FileStamp::of(path).bytes)
      continue;
    throw InputError(
        "{} unpacks to {}, over {} times its size, which is refused for a pass over the data. If "
        "it is sound, unpack it, or give all scales, values and classes in the job",
        path, bytes_text(static_cast<double>(unpacked)), max_packing_ratio);
  }
  return total;
}

void merge(Survey& whole, const Survey& block) {
  whole.rows += block.rows;
  whole.signal.merge(block.signal);
  for (std::size_t i = 0; i < whole.columns.size(); ++i) whole.columns[i].merge(block.columns[i]);
}

}  // namespace

Survey run_survey(const SurveyPlan& plan, const std::vector<std::string>& paths,
                  const DataSpec& data) {
  ColumnRequest request;
  for (const ColumnQuestion& question : plan.columns) {
    if (question.type == ColumnType::exact) request.untrimmed.push_back(request.wanted.size());
    request.wanted.push_back(question.name);
  }
  const RecordFiles files(paths, data.records, request, nullptr);
  const Surveyor surveyor(plan, data);
  Survey whole = surveyor.blank();
  AllBlocks blocks(files);
  const auto survey_block = [&](const Block& block) {
    Survey part = surveyor.blank();
    Tally skipped;
    files.each_row(block, skipped, [&](const Row& row) { surveyor.add(row, part); });
    return part;
  };
  each_block_in_parallel([&](Block& block) { return blocks.next(block); },
                         plan.is_glance ? 0 : available_cores(), survey_block,
                         [&](const Survey& part) {
                           merge(whole, part);
                           return !plan.is_glance || whole.rows == 0;
                         });
  if (whole.rows == 0) throw InputError("{} has no rows to train on", name_list(paths));
  return whole;
}

Survey run_full_survey(const SurveyPlan& plan, const std::vector<std::string>& paths,
                       const DataSpec& data, const Log& log) {
  if (measure_pass(paths) > long_pass_bytes) {
    log("reading the training data once, for the types, values and scales that the job leaves out");
  }
  Survey survey = run_survey(plan, paths, data);

  SurveyPlan again{.columns = {plan.columns.begin(),
                               plan.columns.begin() + static_cast<std::ptrdiff_t>(plan.labels)},
                   .labels = plan.labels};
  std::vector<std::pair<std::size_t, std::size_t>> places;  // In the two plans.
  for (std::size_t i = 0; i < plan.columns.size(); ++i) {
    const ColumnProfile& profile = survey.columns[i];
    const bool is_lost = plan.columns[i].max_values > 0 && !profile.counts;
    if (!is_lost || holds_numbers(profile) || plan.columns[i].type) continue;
    if (i >= plan.labels) again.columns.push_back(plan.columns[i]);
    places.emplace_back(i, i < plan.labels ? i : again.columns.size() - 1);
    again.columns[places.back().second].may_stop_counting = false;
  }
  if (places.empty()) return survey;
  Survey second = run_survey(again, paths, data);
  for (const auto& [first, other] : places)
    survey.columns[first] = std::move(second.columns[other]);
  return survey;
}

Survey survey_labels(const SurveyPlan& plan, const Arrays& arrays, const DataSpec& data) {
  const Surveyor surveyor(plan, data);
  Survey part = surveyor.blank();
  std::vector<Cell> cells(plan.columns.size());
  for (const float label : arrays.labels) {
    const std::string text = fmt::format("{}", label);
    std::ranges::fill(cells, Cell{text});
    surveyor.add({cells}, part);
  }
  Survey whole = surveyor.blank();
  merge(whole, part);
  return whole;
}

std::vector<std::string> column_names(const std::vector<std::string>& paths, const DataSpec& data) {
  const ColumnRequest request{.wanted = {data.label}, .wants_all = true};
  measure_pass(paths);
  auto names = RecordFiles(paths, data.records, request, nullptr).all_columns();
  std::erase(names, "");
  return names;
}

}  // namespace troupe
