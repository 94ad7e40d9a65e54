#include "model/resumed_input.hpp"

#include <filesystem>

#include "model/input/window_reader.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Format 1 knew data by the names and sizes of its files.
std::string format_1_identity(const Job& job) {
  if (job.data.train.arrays) return job.data.train.arrays->identity();
  const auto paths = expand_patterns(job.data.train.patterns);
  std::string listing;
  std::uint64_t total = 0;
  for (const std::string& path : paths) {
    const std::uint64_t bytes = FileStamp::of(path).bytes;
    listing += fmt::format("{} ({} bytes)", std::filesystem::path(path).filename().string(), bytes);
    total += bytes;
  }
  if (paths.size() == 1) return listing;
  return fmt::format("{} files ({} bytes, #{:08x})", paths.size(), total,
                     fingerprint(listing) >> 32U);
}

/// Format 1 kept rows in memory up to 32 MiB, and took gzip to unpack to five times its size.
bool format_1_in_memory(const Job& job) {
  std::uint64_t total = 0;
  for (const std::string& path : expand_patterns(job.data.train.patterns)) {
    const ByteReader reader(path);
    total += reader.stamp().bytes * (reader.is_compressed() ? 5 : 1);
  }
  return total <= std::uint64_t{32} << 20U;
}

/// Spells out how format 1 went through its data.
ResumedInput migrate_from_format_1(const Job& job, const Manifest& manifest,
                                   const Encoding& encoding) {
  const std::string& stored = manifest.batching_signature.at("data.train");
  const std::string now = format_1_identity(job);
  if (now != stored) return {.change = fmt::format("it is {}, but was {}", now, stored)};
  TrainingInput input = TrainingInput::choose(job, encoding, list_training_files(job));
  input.identity = stored;
  input.in_memory = format_1_in_memory(job);
  input.order = ReadOrder::blocks;
  input.validation_share = 0;
  return {std::move(input)};
}

FileChanges changes_since(const Job& job, const TrainingInput& stored) {
  return FileChanges::between(stored.files,
                              FileList::of(training_patterns(job), stored.files.is_sampled));
}

ResumedInput compare_files(const Job& job, const Manifest& manifest, const Encoding& encoding,
                           bool takes_over) {
  TrainingInput input = manifest.input.value();
  if (training_patterns(job).empty()) {
    const std::string now = job.data.train.arrays->identity();
    if (now == input.identity) return {std::move(input)};
    return {.change = fmt::format("it is {}, but was {}", now, input.identity)};
  }
  FileChanges changes = changes_since(job, input);
  // A job that is under way ends on the files that it began with, whatever has landed since.
  const bool is_under_way = manifest.ending.empty() &&
                            manifest.job_fingerprint == job.fingerprint &&
                            (takes_over || !job.train.restart_input);
  if (!changes.lost.empty() || (!changes.added.empty() && !is_under_way)) {
    return {.change = changes.describe()};
  }
  input.files = std::move(changes.kept);
  if (changes.needs_proof &&
      !holds_what_was_read(TrainingData(job, encoding, input, nullptr), manifest.lanes)) {
    return {.change = "its content has changed"};
  }
  return {std::move(input), changes.describe()};
}

}  // namespace

ResumedInput ResumedInput::find(const Job& job, const Manifest& manifest, const Encoding& encoding,
                                bool takes_over) {
  return manifest.input ? compare_files(job, manifest, encoding, takes_over)
                        : migrate_from_format_1(job, manifest, encoding);
}

bool has_same_files(const Job& job, const Manifest& manifest) {
  if (!manifest.input)
    return format_1_identity(job) == manifest.batching_signature.at("data.train");
  if (training_patterns(job).empty()) {
    return job.data.train.arrays->identity() == manifest.input->identity;
  }
  const FileChanges changes = changes_since(job, *manifest.input);
  return changes.lost.empty() && changes.added.empty() && !changes.needs_proof;
}

}  // namespace troupe
