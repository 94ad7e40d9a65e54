#include "model/checkpoint/shard_file.hpp"

#include "model/files/checksum.hpp"

namespace troupe {
namespace {

std::uint32_t payload_checksum(const Record& record) {
  return crc32c(bytes_of(record.values.as<char>()), crc32c(bytes_of(record.ids.as<char>())));
}

/// The bytes of ids and of values that follow a header, if it fits the manifest.
std::optional<std::pair<std::size_t, std::size_t>> payload_bytes(const RecordHeader& header,
                                                                 const Manifest& manifest) {
  if (header.count >> 28U != 0) return std::nullopt;
  if (header.kind == RecordHeader::Kind::rows && header.owner < manifest.tables.size()) {
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(header.count * sizeof(float),
                               manifest.stored_width(manifest.tables[header.owner]), &bytes)) {
      return std::nullopt;
    }
    return std::pair(header.count * sizeof(std::uint64_t), bytes);
  }
  if (header.kind != RecordHeader::Kind::dense || header.owner >= manifest.variables.size())
    return std::nullopt;
  const StoredVariable& variable = manifest.variables[header.owner];
  const std::size_t size = element_count(variable.shape);
  if (header.plane > variable.slots.size() || header.first > size ||
      header.count > size - header.first) {
    return std::nullopt;
  }
  return std::pair(std::size_t{0}, header.count * sizeof(float));
}

}  // namespace

void ShardWriter::append(const Record& record) {
  RecordHeader header = record.header;
  header.checksum = payload_checksum(record);
  const std::string_view header_bytes = bytes_of(std::span(&header, 1));
  written_.checksum = crc32c(header_bytes, written_.checksum);
  for (const std::string_view part :
       {header_bytes, bytes_of(record.ids.as<char>()), bytes_of(record.values.as<char>())}) {
    file_->append(part);
    written_.bytes += part.size();
  }
}

StoredShard ShardWriter::finish() {
  file_->sync();
  return written_;
}

void read_shard_file(const ReadFile& file, const std::string& path, const Manifest& manifest,
                     std::size_t shard, FunctionRef<bool(const RecordHeader&)> wanted,
                     FunctionRef<void(const Record&)> visit) {
  const StoredShard& expected = manifest.shards[shard];
  const auto damaged = [&](std::uint64_t offset) {
    return CorruptCheckpoint("{} is damaged at byte {}", path, offset);
  };
  if (file.size() != expected.bytes) {
    throw CorruptCheckpoint("{} is cut short or overlong: it has {} bytes, not {}", path,
                            file.size(), expected.bytes);
  }
  // All headers are checked before any is acted on.
  struct Entry {
    RecordHeader header;
    std::uint64_t offset;
    std::size_t id_bytes, value_bytes;
  };
  std::vector<Entry> entries;
  std::uint32_t checksum = 0;
  for (std::uint64_t offset = 0; offset < expected.bytes;) {
    RecordHeader header{};
    const auto bytes = writable_bytes_of(std::span(&header, 1));
    const auto sizes = file.read_at(offset, bytes) == bytes.size() ? payload_bytes(header, manifest)
                                                                   : std::nullopt;
    const std::uint64_t start = offset + sizeof header;
    if (!sizes || sizes->second > expected.bytes ||
        start + sizes->first + sizes->second > expected.bytes)
      throw damaged(offset);
    checksum = crc32c(bytes_of(bytes), checksum);
    entries.push_back({header, start, sizes->first, sizes->second});
    offset = start + sizes->first + sizes->second;
  }
  if (checksum != expected.checksum)
    throw CorruptCheckpoint("{} has a damaged record header", path);

  Buffer memory;
  for (const auto& [header, offset, id_bytes, value_bytes] : entries) {
    if (!wanted(header)) continue;
    if (memory.bytes() < id_bytes + value_bytes) memory = Buffer::zeroed(id_bytes + value_bytes);
    file.read_at(offset, memory.as<char>().first(id_bytes + value_bytes));
    const Record record{header, memory.slice(0, id_bytes), memory.slice(id_bytes, value_bytes)};
    if (payload_checksum(record) != header.checksum) throw damaged(offset);
    visit(record);
  }
}

}  // namespace troupe
