#include "model/input/training_data.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/random.hpp"
#include "model/files/checksum.hpp"
#include "model/input/block_pipeline.hpp"
#include "model/input/split.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// More held-out rows than fit in this are read again each time.
constexpr std::size_t max_held_out_bytes = std::size_t{256} << 20U;

bool is_measurement(const Feature& feature) {
  return feature.is_numeric() && feature.knots.empty() && feature.part == ValuePart::whole;
}

/// How the files differ from the list; empty if they do not.
std::string describe_changes(const FileList& list, const std::vector<std::string>& patterns) {
  try {
    const auto paths = expand_patterns(patterns);
    const auto is_untouched = [](const std::string& path, const ListedFile& file) {
      return FileStamp::of(path) == file.stamp;
    };
    if (std::ranges::equal(paths, list.files, is_untouched)) return "";
    const auto changes = FileChanges::between(list, FileList::of(patterns, list.is_sampled));
    const std::string certain = changes.describe();
    return certain.empty() && changes.needs_proof ? "some file was written or moved" : certain;
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace

std::uint64_t checksum_of(const Block& block) {
  return random_bits(block.offset, crc32c(block.bytes));
}

TrainingData::TrainingData(const Job& job, const Encoding& encoding, TrainingInput input,
                           const Log& log, std::optional<Arrays> loaded)
    : input_(std::move(input)),
      dataset_(job.data.train, job.data, encoding, {.list = &input_.files}, log),
      patterns_(training_patterns(job)),
      arrays_(job.data.train.arrays),
      split_seed_(random_bits(job.seed, fingerprint("validation"))),
      measurements_(std::ranges::count_if(encoding.features, is_measurement)),
      loaded_(std::move(loaded)) {
  if (job.data.shuffle) shuffle_seed_ = random_bits(job.seed, fingerprint("shuffle"));
}

Examples TrainingData::read_all() const {
  if (arrays_) {
    std::optional<Arrays> arrays = std::exchange(loaded_, std::nullopt);
    return dataset_.encoder().from_arrays(arrays ? std::move(*arrays) : arrays_->load(),
                                          dataset_.name());
  }
  Examples all = dataset_.encoder().empty_examples();
  const std::uint64_t max_bytes = input_.files.unpacked_bytes() + max_excess_bytes;
  std::uint64_t bytes = 0;
  checksum_ = 0;
  AllBlocks blocks(*dataset_.files());
  const auto next = [&](Block& block) {
    if (!blocks.next(block)) return false;
    checksum_ += checksum_of(block);
    bytes += block.bytes.size();
    if (bytes > max_bytes) fail_longer_than_stated(dataset_.files()->paths()[block.file]);
    return true;
  };
  each_block_in_parallel(
      next, available_cores(), [&](const Block& block) { return dataset_.decode(block); },
      [&](const Examples& part) {
        all.append(part);
        return true;
      });
  const std::uint64_t bad = all.tally.skipped_as(Skip::bad);
  dataset_.require_few_skipped(bad, all.rows + bad);
  return all;
}

void TrainingData::load() const {
  const std::lock_guard lock(loading_);
  if (resident_) return;
  Examples all = read_all();
  {
    const std::lock_guard counting(counting_);
    tally_ = all.tally;
  }
  if (input_.validation_share > 0) {
    const Split split = split_rows(all, input_.validation_share, split_seed_, measurements_ >= 2);
    if (split.held_out.empty() && all.rows > 0) {
      throw InputError("`data.validation_share` holds out none of the {} rows; raise it", all.rows);
    }
    held_out_ = std::make_shared<Examples>(all.select(split.held_out));
    const Tally tally = all.tally;
    all = all.select(split.training);
    all.tally = tally;
  }
  resident_ = std::make_shared<Examples>(std::move(all));
}

std::shared_ptr<const Examples> TrainingData::resident() const {
  load();
  return resident_;
}

std::uint64_t TrainingData::rows() const {
  const double streamed =
      static_cast<double>(input_.estimated_rows) * (1 - input_.validation_share);
  return std::max<std::uint64_t>(is_resident() ? resident()->rows : std::llround(streamed), 1);
}

std::uint64_t TrainingData::resident_checksum() const {
  load();
  return checksum_;
}

bool TrainingData::is_held_out(const Block& block, std::uint64_t offset) const {
  return input_.validation_share > 0 &&
         random_unit(random_bits(split_seed_, block.file), offset) < input_.validation_share;
}

Examples TrainingData::decode(const Block& block) const {
  return dataset_.decode(block, [&](std::uint64_t offset) { return !is_held_out(block, offset); });
}

void TrainingData::note(const Tally& tally) const {
  const std::lock_guard lock(counting_);
  tally_.add(tally);
  const std::uint64_t bad = tally_.skipped_as(Skip::bad);
  // Only spread windows are a fair sample. In any other order the bad rows may all come first.
  const bool is_fair = shuffle_seed_ && input_.order == ReadOrder::spread;
  dataset_.require_few_skipped(bad,
                               std::max(tally_.rows + bad, is_fair ? 0 : input_.estimated_rows));
}

void TrainingData::each_held_out_part(Dataset::Visit visit) const {
  if (is_resident()) load();
  std::unique_lock lock(loading_);
  if (const auto rows = held_out_) {
    lock.unlock();
    visit(*rows);
    return;
  }
  lock.unlock();

  std::optional<Examples> gathered = dataset_.encoder().empty_examples();
  each_block_in_parallel(
      *dataset_.files(),
      [&](const Block& block) {
        return dataset_.decode(block, [&](std::uint64_t at) { return is_held_out(block, at); });
      },
      [&](const Examples& part) {
        if (gathered) gathered->append(part);
        if (gathered && gathered->memory_bytes() > max_held_out_bytes) gathered.reset();
        visit(part);
        return true;
      });
  lock.lock();
  if (gathered) held_out_ = std::make_shared<Examples>(std::move(*gathered));
}

std::vector<std::string> TrainingData::report() const {
  const std::lock_guard lock(counting_);
  std::vector<std::string> lines;
  if (tally_.rows > 0) lines = dataset_.report(tally_);
  if (tally_.rows > 0 && !is_resident()) lines.front() += " (this process's share of one epoch)";
  const std::string changes = describe_changes(input_.files, patterns_);
  if (!changes.empty()) {
    lines.push_back(fmt::format(
        "warning: the training data is not as it was when training began, and the model has not "
        "learned the difference: {}",
        changes));
  }
  return lines;
}

void TrainingData::keep_only_first_rows_of(const TrainingData& whole) {
  input_.in_memory = true;
  whole.dataset_.each_part([&](const Examples& part) {
    resident_ = std::make_shared<Examples>(part);
    return part.rows == 0;
  });
  if (!resident_ || resident_->rows == 0) throw InputError("{} has no rows", dataset_.name());
}

}  // namespace troupe
