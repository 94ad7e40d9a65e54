#include "model/input/file_list.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "kernels/random.hpp"
#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t sample_count = 16;
constexpr std::uint64_t sample_bytes = 4096;
constexpr std::uint64_t read_bytes = std::uint64_t{256} * 1024;

/// The folder above the first wildcard.
fs::path fixed_folder(const std::string& pattern) {
  return fs::path(pattern.substr(0, pattern.find_first_of("*?[{"))).parent_path();
}

std::uint64_t digest_of(const std::string& path, bool sampled) {
  const auto file = open_data_file(path);
  const std::uint64_t size = file->size();
  std::uint64_t digest = size;
  std::string bytes;
  const auto add = [&](std::uint64_t offset, std::uint64_t count) {
    bytes.resize(std::min(count, size - offset));
    file->read_at(offset, bytes);
    digest = random_bits(digest, fingerprint(bytes));
  };
  if (!sampled || size <= sample_count * sample_bytes) {
    for (std::uint64_t offset = 0; offset < size; offset += read_bytes) add(offset, read_bytes);
    return digest;
  }
  // The last sample holds a gzip file's own checksum.
  for (std::uint64_t i = 0; i < sample_count; ++i) {
    add((size - sample_bytes) * i / (sample_count - 1), sample_bytes);
  }
  return digest;
}

}  // namespace

// A gzip file ends with its unpacked size, but only of its last part and only modulo 2^32. That
// is believed where it agrees with how the start unpacks. Otherwise all is unpacked.
std::uint64_t measure_unpacked(const std::string& path) {
  ByteReader reader(path);
  const std::uint64_t stored = reader.stamp().bytes;
  if (!reader.is_compressed()) return stored;
  while (reader.stored_position() < read_bytes / 4) {
    const std::uint64_t wanted = reader.position() + read_bytes;
    reader.skip_to(wanted);
    if (reader.position() < wanted) return reader.position();
  }
  const double expected = static_cast<double>(reader.position()) * static_cast<double>(stored) /
                          static_cast<double>(reader.stored_position());
  std::uint32_t remainder = 0;
  open_data_file(path)->read_at(stored - 4, writable_bytes_of(std::span(&remainder, 1)));
  constexpr double modulus = 4294967296.0;
  const double claimed = remainder + modulus * std::round((expected - remainder) / modulus);
  // From a few times the modulus on, any remainder would seem to agree.
  if (expected < modulus && std::abs(claimed - expected) < 0.2 * expected) {
    return static_cast<std::uint64_t>(claimed);
  }
  reader.skip_to(UINT64_MAX);
  return reader.position();
}

FileList FileList::of(const std::vector<std::string>& patterns, std::optional<bool> sampled) {
  FileList list;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    const fs::path folder = fixed_folder(patterns[i]);
    for (const std::string& path : expand_patterns({patterns[i]})) {
      const fs::path name =
          folder.empty() ? fs::path(path) : fs::path(path).lexically_relative(folder);
      list.files.push_back({.pattern = i, .name = name, .stamp = FileStamp::of(path)});
      total += list.files.back().stamp.bytes;
    }
  }
  list.is_sampled = sampled.value_or(total > max_whole_bytes);
  const auto paths = list.paths(patterns);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    list.files[i].digest = digest_of(paths[i], list.is_sampled);
  }
  return list;
}

void FileList::measure(const std::vector<std::string>& patterns) {
  const auto all = paths(patterns);
  for (std::size_t i = 0; i < all.size(); ++i) files[i].unpacked_bytes = measure_unpacked(all[i]);
}

std::vector<std::string> FileList::paths(const std::vector<std::string>& patterns) const {
  std::vector<std::string> all;
  all.reserve(files.size());
  for (const ListedFile& file : files) {
    all.push_back(fixed_folder(patterns.at(file.pattern)) / file.name);
  }
  return all;
}

std::uint64_t FileList::unpacked_bytes() const {
  std::uint64_t total = 0;
  for (const ListedFile& file : files) total += file.unpacked_bytes;
  return total;
}

std::uint64_t FileList::digest() const {
  std::uint64_t whole = 0;
  for (const ListedFile& file : files) {
    whole = random_bits(whole, file.digest);
    if (is_sampled) whole = random_bits(whole, file.stamp.changed);
  }
  return whole;
}

void FileList::require_same(std::size_t index, const std::string& path) const {
  const ListedFile& file = files.at(index);
  if (FileStamp::of(path) == file.stamp || digest_of(path, is_sampled) == file.digest) return;
  throw InputError(
      "{} is not the file that the chief listed at the start. All tasks need the same data, and it "
      "must not change while they train",
      path);
}

FileChanges FileChanges::between(const FileList& earlier, const FileList& now) {
  std::multimap<std::uint64_t, std::size_t> unmatched;
  for (std::size_t i = 0; i < now.files.size(); ++i) unmatched.emplace(now.files[i].digest, i);
  FileChanges changes{.kept = {.is_sampled = earlier.is_sampled}};
  for (const ListedFile& file : earlier.files) {
    const auto match = unmatched.lower_bound(file.digest);
    if (match == unmatched.end() || match->first != file.digest) {
      changes.lost.push_back(file.name);
      continue;
    }
    ListedFile& kept = changes.kept.files.emplace_back(now.files[match->second]);
    kept.unpacked_bytes = file.unpacked_bytes;
    changes.needs_proof |= earlier.is_sampled && kept.stamp != file.stamp;
    unmatched.erase(match);
  }
  for (const auto& entry : unmatched) changes.added.push_back(now.files[entry.second].name);
  std::ranges::sort(changes.added);
  return changes;
}

std::string FileChanges::describe() const {
  const std::set<std::string> added_names(added.begin(), added.end());
  const std::set<std::string> lost_names(lost.begin(), lost.end());
  std::vector<std::string> parts;
  parts.reserve(lost.size() + added.size());
  for (const std::string& name : lost) {
    parts.push_back(name + (added_names.contains(name) ? " has changed" : " is gone"));
  }
  for (const std::string& name : added) {
    if (!lost_names.contains(name)) parts.push_back(name + " is new");
  }
  return name_list(parts);
}

}  // namespace troupe
