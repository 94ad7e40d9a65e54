#include "model/input/dataset.hpp"

#include <algorithm>
#include <set>

#include "model/input/block_pipeline.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// A small file may lose this many rows, whatever their share.
constexpr std::uint64_t always_skippable_rows = 3;
constexpr std::size_t max_warnings = 10;

std::shared_ptr<const ArraySource> arrays_at(const std::vector<std::string>& paths) {
  if (paths.size() > 2 || !is_array_file(paths.front())) {
    throw InputError("the model takes arrays: give an IDX or .npy file, not {}", name_list(paths));
  }
  return array_files(paths.front(), paths.size() == 2 ? paths.back() : "");
}

}  // namespace

Dataset::Dataset(const DataSet& data, const DataSpec& spec, const Encoding& encoding,
                 const Purpose& purpose, const Log& log)
    : encoder_(encoding, spec, purpose.with_labels, purpose.keep),
      max_skipped_share_(spec.records.max_skipped_share.value_or(encoding.max_skipped_share)),
      arrays_(data.arrays) {
  if (!arrays_ && !encoding.array_shape.empty())
    arrays_ = arrays_at(expand_patterns(data.patterns));
  if (arrays_ && !purpose.keep.empty()) throw InputError("--keep needs a file with columns");
  if (arrays_) return;

  RecordOptions options = spec.records;
  options.skip_bad_rows &= purpose.with_labels;  // Predictions must line up with the rows.
  options.skip_totals = options.skip_totals.value_or(encoding.skips_totals);
  files_ = std::make_unique<RecordFiles>(
      purpose.list != nullptr ? purpose.list->paths(data.patterns) : expand_patterns(data.patterns),
      options, encoder_.request(), log, purpose.list);
  if (log) warn_of_absent_columns(log);
}

/// A TFRecord leaves out what it lacks, so a misspelt name would pass for missing values.
void Dataset::warn_of_absent_columns(const Log& log) const {
  const auto columns = files_->columns();
  std::set<std::string> present;
  for (const std::string& column : columns) present.insert(folded(column));
  std::size_t warnings = 0;
  for (const std::string& wanted : encoder_.request().wanted) {
    if (present.contains(folded(wanted))) continue;
    log(fmt::format("warning: the first records of {} have no {}; the nearest name is {}", name(),
                    in_quotes(wanted), in_quotes(nearest_name(wanted, columns))));
    if (++warnings == max_warnings) return;
  }
}

std::string Dataset::name() const {
  if (!files_) return arrays_->identity();
  const auto& paths = files_->paths();
  return paths.size() == 1 ? paths.front()
                           : fmt::format("{} and {} more", paths.front(), paths.size() - 1);
}

Examples Dataset::decode(const Block& block, FunctionRef<bool(std::uint64_t)> wanted) const {
  Examples part = encoder_.empty_examples();
  files_->each_row(block, part.tally, [&](const Row& row) {
    if (wanted(block.offset + row.offset)) encoder_.append(row, part);
  });
  part.tally.rows = part.rows;
  return part;
}

Examples Dataset::decode(const Block& block) const {
  return decode(block, [](std::uint64_t /*offset*/) { return true; });
}

Tally Dataset::each_part(Visit visit) const {
  if (arrays_) {
    const Examples all = encoder_.from_arrays(arrays_->load(), name());
    visit(all);
    return all.tally;
  }
  Tally tally;
  bool is_whole = true;
  each_block_in_parallel(
      *files_, [&](const Block& block) { return decode(block); },
      [&](const Examples& part) {
        tally.add(part.tally);
        is_whole = visit(part);
        return is_whole;
      });
  const std::uint64_t bad = tally.skipped_as(Skip::bad);
  if (is_whole) require_few_skipped(bad, tally.rows + bad);
  return tally;
}

void Dataset::require_few_skipped(std::uint64_t bad, std::uint64_t rows) const {
  const double share = static_cast<double>(bad) / static_cast<double>(rows);
  if (bad <= always_skippable_rows || share <= max_skipped_share_) return;
  throw InputError(
      "{:.3g}% of the rows of {} are bad, and only {:.3g}% may be skipped. Mend them, or raise "
      "`data.max_skipped_share`",
      100 * share, name(), 100 * max_skipped_share_);
}

std::vector<std::string> Dataset::report(const Tally& tally) const {
  return tally.describe(name(), encoder_.request().wanted);
}

}  // namespace troupe
