#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/input/byte_reader.hpp"

namespace troupe {

/// Exact for a plain file, and for a gzip file unless it was joined from very unequal parts.
std::uint64_t measure_unpacked(const std::string& path);

struct ListedFile {
  /// It is `name` below the folder of one of the job's patterns. Tasks may see that elsewhere.
  std::size_t pattern = 0;
  std::string name;
  FileStamp stamp;
  std::uint64_t digest = 0;
  std::uint64_t unpacked_bytes = 0;
};

/// The files that some patterns named at one moment, known by their content.
struct FileList {
  /// Up to this size in all, digests cover every byte. Beyond it they cover samples.
  static constexpr std::uint64_t max_whole_bytes = std::uint64_t{32} << 20U;

  std::vector<ListedFile> files;
  bool is_sampled = false;

  /// `sampled` is for comparing with a list that was made so. Left out, the size decides.
  static FileList of(const std::vector<std::string>& patterns,
                     std::optional<bool> sampled = std::nullopt);

  /// Finds the unpacked sizes.
  void measure(const std::vector<std::string>& patterns);

  std::vector<std::string> paths(const std::vector<std::string>& patterns) const;
  std::uint64_t unpacked_bytes() const;
  /// The same for the same content. Samples may miss a change, so their files' times count too.
  std::uint64_t digest() const;

  /// Throws an InputError unless the file at `path` is the one at this place in the list.
  void require_same(std::size_t index, const std::string& path) const;
};

/// How the files of today differ from an earlier list.
struct FileChanges {
  FileList kept;  ///< Those with the same digest, in the earlier order and by today's names.
  /// Whether some of those were moved or written, and a sample cannot vouch for them.
  bool needs_proof = false;
  std::vector<std::string> added;
  std::vector<std::string> lost;  ///< Changed or gone.

  static FileChanges between(const FileList& earlier, const FileList& now);
  /// "day1.csv has changed, day2.csv is new".
  std::string describe() const;
};

}  // namespace troupe
