#include "model/input/dataset.hpp"

#include <algorithm>

#include "model/input/block_pipeline.hpp"
#include "model/names.hpp"

namespace troupe {

Dataset::Dataset(const DataSet& data, const DataSpec& spec, const Encoding& encoding,
                 bool with_labels, Log log, std::optional<Arrays> loaded)
    : encoder_(encoding, spec, with_labels),
      log_(std::move(log)),
      arrays_(data.arrays),
      loaded_(std::move(loaded)) {
  if (arrays_) return;
  if (!encoding.array_shape.empty()) {
    const auto paths = expand_patterns(data.patterns);
    if (paths.size() > 2 || !is_array_file(paths.front())) {
      throw InputError("the model takes arrays: give an IDX or .npy file, not {}",
                       name_list(paths));
    }
    arrays_ = array_files(paths.front(), paths.size() == 2 ? paths.back() : "");
    return;
  }
  RecordOptions options = spec.records;
  options.skip_bad_rows &= with_labels;  // Predictions must line up with the rows.
  files_ = std::make_unique<RecordFiles>(data.patterns, options, encoder_.request(), log_);
  // A record leaves out what it lacks, so a misspelt name would pass for missing values.
  const auto columns = files_->columns();
  for (const auto& wanted : with_labels ? encoder_.request().wanted : std::vector<std::string>()) {
    if (std::ranges::any_of(columns, [&](auto& column) { return same_name(column, wanted); }))
      continue;
    log_(fmt::format("warning: the first records of {} have no {}; the nearest name is {}", name(),
                     in_quotes(wanted), in_quotes(nearest_name(wanted, columns))));
  }
}

std::string Dataset::name() const {
  return files_ ? name_list(files_->paths()) : arrays_->identity();
}

std::shared_ptr<const Dataset> Dataset::first_rows() const {
  const std::shared_ptr<Dataset> sample(new Dataset(encoder_));
  each_part([&](std::shared_ptr<const Examples> part) {
    sample->resident_ = std::move(part);
    return sample->resident_->rows == 0;
  });
  if (!sample->resident_ || sample->resident_->rows == 0)
    throw InputError("{} has no rows", name());
  return sample;
}

std::shared_ptr<const Examples> Dataset::decode(Block& block) const {
  auto part = std::make_shared<Examples>(encoder_.empty_examples());
  part->skipped_rows =
      files_->each_row(block, [&](const Row& row) { encoder_.append(row, *part); });
  return part;
}

std::shared_ptr<const Examples> Dataset::resident() const {
  const std::lock_guard lock(loading_);
  if (resident_) return resident_;
  Examples all = encoder_.empty_examples();
  if (arrays_) {
    all = encoder_.from_arrays(loaded_ ? std::move(*loaded_) : arrays_->load(), name());
    loaded_.reset();
  } else {
    each_part([&](const std::shared_ptr<const Examples>& part) {
      all.append(*part);
      return true;
    });
  }
  return resident_ = std::make_shared<Examples>(std::move(all));
}

void Dataset::each_part(FunctionRef<bool(std::shared_ptr<const Examples>)> visit) const {
  if (arrays_) {
    visit(resident());
    return;
  }
  std::size_t skipped = 0;
  each_block_in_parallel(
      *files_, [&](Block& block) { return decode(block); },
      [&](const std::shared_ptr<const Examples>& part) {
        skipped += part->skipped_rows;
        return visit(part);
      });
  if (skipped > 0) log_(fmt::format("skipped {} bad rows of {}", skipped, name()));
}

}  // namespace troupe
