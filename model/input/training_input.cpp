#include "model/input/training_input.hpp"

#include <algorithm>

#include "model/input/dataset.hpp"

namespace troupe {
namespace {

// Rows stay in memory if their text is small, or if it is not large and they decode to little.
constexpr double small_text_bytes = 32 << 20;
constexpr double max_resident_text_bytes = 256 << 20;
constexpr double small_decoded_bytes = 64 << 20;
constexpr double max_resident_decoded_bytes = 512 << 20;

constexpr double max_strands = 128;
constexpr double min_strands = 8;
/// Finding where a piece starts costs about a record, so a window is cut into fewer pieces than
/// this many bytes have records.
constexpr double strand_budget_bytes = 2 << 20;

constexpr double min_rows_to_hold_out = 25;
constexpr double max_held_out_rows = 100'000;

/// What the first block of rows tells of the rest.
struct Density {
  double rows_per_byte = 0;
  double decoded_per_byte = 0;
};

Density measure_density(const Dataset& data) {
  AllBlocks blocks(*data.files());
  for (Block block; blocks.next(block);) {
    const Examples part = data.decode(block);
    if (part.rows == 0) continue;
    const auto bytes = static_cast<double>(block.bytes.size());
    return {static_cast<double>(part.rows) / bytes,
            static_cast<double>(part.memory_bytes()) / bytes};
  }
  return {};
}

}  // namespace

double default_validation_share(double rows) {
  if (rows < min_rows_to_hold_out) return 0;
  // A few rows say little about when to stop, so a small table gives up a larger share.
  const double share = std::clamp(200 / rows, 0.1, 0.15);
  return std::min(share, max_held_out_rows / rows);
}

std::vector<std::string> training_patterns(const Job& job) {
  const DataSet& data = job.data.train;
  return data.arrays ? data.arrays->files() : data.patterns;
}

FileList list_training_files(const Job& job) {
  // Arrays are read whole anyway.
  const auto sampled = job.data.train.arrays ? std::optional(false) : std::nullopt;
  return FileList::of(training_patterns(job), sampled);
}

TrainingInput TrainingInput::choose(const Job& job, const Encoding& encoding, FileList files) {
  const DataSpec& spec = job.data;
  TrainingInput input{.files = std::move(files),
                      .order = spec.order.value_or(ReadOrder::spread),
                      .estimated_rows = encoding.rows};
  input.identity = input.files.files.empty() ? spec.train.arrays->identity()
                                             : fmt::format("{:016x}", input.files.digest());
  if (!spec.train.arrays) {
    input.files.measure(spec.train.patterns);
    const auto text = static_cast<double>(input.files.unpacked_bytes());
    const Density density =
        measure_density(Dataset(spec.train, spec, encoding, {.list = &input.files}, nullptr));
    const double decoded = text * density.decoded_per_byte;
    input.in_memory = spec.in_memory.value_or(
        (text <= small_text_bytes && decoded <= max_resident_decoded_bytes) ||
        (text <= max_resident_text_bytes && decoded <= small_decoded_bytes));
    input.strands = static_cast<std::uint64_t>(
        std::clamp(strand_budget_bytes * density.rows_per_byte, min_strands, max_strands));
    if (encoding.rows == 0) {
      input.estimated_rows = static_cast<std::uint64_t>(std::ceil(text * density.rows_per_byte));
    }
  }
  const auto rows = static_cast<double>(input.estimated_rows);
  input.validation_share =
      spec.validation_share.value_or(job.train.has_length() ? 0 : default_validation_share(rows));
  return input;
}

}  // namespace troupe
