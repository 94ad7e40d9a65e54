#pragma once

#include "kernels/buffer.hpp"
#include "kernels/function_ref.hpp"
#include "model/checkpoint/manifest.hpp"
#include "model/files/files.hpp"

namespace troupe {

/// The start of each record of a shard file.
struct RecordHeader {
  enum class Kind : std::uint32_t { dense = 1, rows = 2 };

  Kind kind;
  std::uint32_t owner;  ///< The variable or the table, by its place in the manifest.
  std::uint64_t first;  ///< Dense: the first element.
  std::uint64_t count;  ///< Dense: floats. Rows: so many ids, and then so many stored rows.
  std::uint32_t plane;  ///< Dense: 0 for the weights, then the slots.
  std::uint32_t checksum = 0;
};
static_assert(sizeof(RecordHeader) == 32);

constexpr std::size_t usual_record_bytes = std::size_t{4} << 20U;

struct Record {
  RecordHeader header;
  Buffer ids;
  Buffer values;
};

class ShardWriter {
 public:
  ShardWriter(Files& files, const std::string& path)
      : file_(files.create(path, Files::Access::usual)) {}

  void append(const Record& record);
  StoredShard finish();

 private:
  std::unique_ptr<WriteFile> file_;
  StoredShard written_;
};

/// Visits the records that `wanted` picks by their header. Throws CorruptCheckpoint if the file
/// does not match the manifest.
void read_shard_file(const ReadFile& file, const std::string& path, const Manifest& manifest,
                     std::size_t shard, FunctionRef<bool(const RecordHeader&)> wanted,
                     FunctionRef<void(const Record&)> visit);

}  // namespace troupe
