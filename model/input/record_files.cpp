#include "model/input/record_files.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <utility>

#include "model/files/record_frame.hpp"
#include "model/input/csv_syntax.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::uint64_t usual_compression = 5;

[[noreturn]] void fail_long_record(const std::string& where) {
  throw InputError("{}: a record is longer than the limit of 64 MiB; is a quote left open?", where);
}

/// Where the first record at or after `offset` starts. The chunks on both sides get the same
/// answer.
std::uint64_t record_boundary(const std::string& path, const ReadFile& file,
                              const RecordFormat& format, std::uint64_t offset) {
  const std::uint64_t size = file.size();
  if (offset <= format.first_record()) return format.first_record();
  if (offset >= size) return size;
  std::string text;
  for (std::size_t reach = 4096; reach <= 2 * most_record_bytes; reach *= 4) {
    text.resize(reach + csv_lookahead);
    text.resize(file.read_at(offset - 1, text));
    const bool to_the_end = offset - 1 + text.size() == size;
    if (!to_the_end &&
        format.next_record(std::string_view(text).substr(0, reach)) == std::string::npos) {
      continue;
    }
    const std::size_t start = format.next_record(text);
    return start == std::string::npos ? size : offset - 1 + start;
  }
  fail_long_record(path);
}

}  // namespace

RecordFiles::RecordFiles(const std::vector<std::string>& patterns, RecordOptions options,
                         ColumnRequest request, Log log)
    : paths_(expand_patterns(patterns)),
      options_(std::move(options)),
      request_(std::move(request)),
      log_(std::move(log)),
      files_(paths_.size()) {
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    ByteReader reader(paths_[i]);
    std::string head;
    files_[i].bytes = reader.stored_bytes();
    files_[i].compressed = reader.is_compressed();
    if (!reader.is_compressed()) reader.append_to(head, record_frame::header_bytes);
    files_[i].splittable = !reader.is_compressed() && !is_tfrecord(head);
  }
}

const RecordFormat& RecordFiles::format(std::size_t index) const {
  File& file = files_[index];
  const std::lock_guard lock(file.opening);
  if (file.format) return *file.format;
  ByteReader reader(paths_[index]);
  std::string head;
  bool is_whole = !reader.append_to(head, std::size_t{64} * 1024);
  // Wide rows need a longer look.
  while (!is_whole && head.size() < most_record_bytes / 4 &&
         (is_tfrecord(head)
              ? record_frame::payload_bytes(head) >= head.size() / 2
              : std::ranges::count_if(head, [](char c) { return c == '\n' || c == '\r'; }) < 40)) {
    is_whole = !reader.append_to(head, head.size());
  }
  file.format = is_tfrecord(head) ? open_tfrecord(paths_[index], head, request_)
                                  : open_csv(paths_[index], head, is_whole, options_, request_);
  return *file.format;
}

std::vector<std::string> RecordFiles::columns() const {
  for (std::size_t file = 0; file < files_.size(); ++file) {
    auto names = format(file).columns();
    if (!names.empty()) return names;
  }
  throw InputError("{} has no rows", name_list(paths_));
}

std::uint64_t RecordFiles::estimated_bytes() const {
  std::uint64_t total = 0;
  for (const File& file : files_) total += file.bytes * (file.compressed ? usual_compression : 1);
  return total;
}

std::string RecordFiles::identity() const {
  std::string listing;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    listing += fmt::format("{} ({} bytes)", std::filesystem::path(paths_[i]).filename().string(),
                           files_[i].bytes);
    total += files_[i].bytes;
  }
  if (files_.size() == 1) return listing;
  return fmt::format("{} files ({} bytes, #{:08x})", files_.size(), total,
                     fingerprint(listing) >> 32U);
}

std::vector<Chunk> RecordFiles::whole_files() const {
  std::vector<Chunk> chunks(files_.size());
  for (std::uint32_t file = 0; file < chunks.size(); ++file) chunks[file].file = file;
  return chunks;
}

std::vector<Chunk> RecordFiles::chunks(std::size_t readers) const {
  // With few files that cannot be split, several readers unpack one and each keeps its share.
  const auto unsplit =
      static_cast<std::size_t>(std::ranges::count(files_, false, &File::splittable));
  const auto phases =
      static_cast<std::uint32_t>(unsplit >= 4 * readers ? 1 : readers / std::gcd(unsplit, readers));
  std::vector<Chunk> chunks;
  for (std::uint32_t file = 0; file < files_.size(); ++file) {
    if (files_[file].splittable) {
      for (std::uint64_t begin = 0; begin < files_[file].bytes; begin += block_bytes) {
        chunks.push_back({file, 0, 1, begin, begin + block_bytes});
      }
    } else {
      for (std::uint32_t phase = 0; phase < phases; ++phase)
        chunks.push_back({file, phase, phases});
    }
  }
  return chunks;
}

std::size_t RecordFiles::each_row(Block& block, FunctionRef<void(const Row&)> visit) const {
  const RecordFormat& layout = format(block.file);
  std::size_t skipped = 0;
  layout.parse(block.bytes, visit, [&](const BadRow& bad, std::size_t at) {
    const auto message = [&] {
      return layout.locate(block.offset + at, bad.column) + ": " + bad.problem;
    };
    if (!options_.skip_bad_rows) throw InputError("{}", message());
    if (!reported_skip_.exchange(true)) log_("skipping bad rows, such as " + message());
    ++skipped;
  });
  return skipped;
}

RecordFiles::Reader::Reader(const RecordFiles& files, const Chunk& chunk)
    : files_(files), chunk_(chunk), format_(files.format(chunk.file)) {
  if (chunk.end > 0) return;
  bytes_ = std::make_unique<ByteReader>(files.paths_[chunk.file]);
  offset_ = format_.first_record();
  bytes_->append_to(pending_, offset_);
  pending_.clear();
}

bool RecordFiles::Reader::next(Block& block) {
  block.file = chunk_.file;
  if (bytes_) {
    while (next_in_order(block)) {
      if (blocks_++ % chunk_.phases == chunk_.phase) return true;
    }
    return false;
  }
  if (std::exchange(ended_, true)) return false;
  read_range(block);
  return true;
}

bool RecordFiles::Reader::next_in_order(Block& block) {
  block.bytes = pending_;
  std::size_t whole = 0;
  while (whole == 0 && !ended_) {
    if (block.bytes.size() > most_record_bytes)
      fail_long_record(format_.locate(offset_, std::nullopt));
    ended_ = !bytes_->append_to(block.bytes, std::max(block_bytes, block.bytes.size()));
    whole = ended_ ? block.bytes.size() : format_.whole_records(block.bytes);
  }
  pending_.assign(block.bytes, whole);
  block.bytes.resize(whole);
  block.offset = std::exchange(offset_, offset_ + whole);
  return whole > 0;
}

void RecordFiles::Reader::read_range(Block& block) const {
  const std::string& path = files_.paths_[chunk_.file];
  const auto file = open_data_file(path);
  if (file->size() != files_.files_[chunk_.file].bytes) {
    throw InputError("{} changed while it was being read; train on a finished file", path);
  }
  block.offset = record_boundary(path, *file, format_, chunk_.begin);
  const std::uint64_t end = record_boundary(path, *file, format_, chunk_.end);
  if (end < block.offset) {
    throw InputError(
        "{}: stray quotes hide where its rows start; gzip it, so that it is read in order",
        format_.locate(end, std::nullopt));
  }
  block.bytes.resize(end - block.offset);
  file->read_at(block.offset, block.bytes);
}

}  // namespace troupe
