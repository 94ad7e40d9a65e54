#include "model/input/block_reader.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/input/csv_syntax.hpp"

namespace troupe {
namespace {

constexpr std::size_t npos = std::string_view::npos;
/// A record's start is first looked for within so many bytes.
constexpr std::size_t first_reach = 4096;

[[noreturn]] void fail_long_record(const std::string& where) {
  throw InputError("{}: a record is longer than the limit of 64 MiB; is a quote left open?", where);
}

}  // namespace

void fail_longer_than_stated(const std::string& path) {
  throw InputError(
      "{} unpacks to far more than it states, as gzip files that were joined may; pack it anew",
      path);
}

BlockReader::BlockReader(const ByteReader& start, const RecordFormat& format)
    : format_(format), bytes_(start), offset_(format.first_record()) {
  bytes_.skip_to(offset_);
}

bool BlockReader::next(Block& block) {
  block.bytes = pending_;
  std::size_t whole = 0;
  while (whole == 0 && !ended_) {
    if (block.bytes.size() > max_record_bytes) {
      fail_long_record(format_.locate(offset_, std::nullopt));
    }
    ended_ = !bytes_.append_to(block.bytes, std::max(block_bytes, block.bytes.size()));
    whole = ended_ ? block.bytes.size() : format_.whole_records(block.bytes);
  }
  pending_.assign(block.bytes, whole);
  block.bytes.resize(whole);
  block.offset = offset_;
  block.ends_file = ended_;
  offset_ += whole;
  return whole > 0;
}

SeekPoints::SeekPoints(const ByteReader& start, std::uint64_t spacing) : spacing_(spacing) {
  points_.emplace(0, start);
}

ByteReader SeekPoints::reader_at(std::uint64_t position) {
  const std::lock_guard lock(mutex_);
  ByteReader reader = std::prev(points_.upper_bound(position))->second;
  while (reader.is_compressed() && reader.position() + spacing_ <= position) {
    const std::uint64_t next = reader.position() + spacing_;
    reader.skip_to(next);
    if (reader.position() < next) return reader;
    points_.emplace(next, reader);
  }
  reader.skip_to(position);
  return reader;
}

void RangeReader::move_to(std::uint64_t offset) {
  const bool is_held =
      bytes_ && offset <= bytes_->position() && offset + held_.size() >= bytes_->position();
  if (is_held) {
    held_.erase(0, offset + held_.size() - bytes_->position());
    return;
  }
  bytes_.emplace(points_.reader_at(offset));
  held_.clear();
  ended_ = bytes_->position() < offset;
}

std::string_view RangeReader::view(std::uint64_t offset, std::size_t count) {
  if (!ended_ && offset + count > bytes_->position()) {
    ended_ = !bytes_->append_to(held_, offset + count - bytes_->position());
  }
  const std::uint64_t first_held = bytes_->position() - held_.size();
  return std::string_view(held_).substr(std::min(offset - first_held, held_.size()), count);
}

std::uint64_t RangeReader::first_record_from(std::uint64_t offset) {
  if (offset <= format_.first_record()) return format_.first_record();
  for (std::size_t reach = first_reach; reach <= 2 * max_record_bytes; reach *= 4) {
    const std::string_view text = view(offset - 1, reach + csv_lookahead);
    const bool to_the_end = text.size() < reach + csv_lookahead;
    if (!to_the_end && format_.next_record(text.substr(0, reach)) == npos) continue;
    const std::size_t start = format_.next_record(text);
    return start == npos ? bytes_->position() : offset - 1 + start;
  }
  fail_long_record(bytes_->path());
}

std::uint64_t RangeReader::end_of_file() {
  while (!ended_) {
    if (held_.size() > max_excess_bytes) fail_longer_than_stated(bytes_->path());
    view(bytes_->position(), block_bytes);
  }
  return bytes_->position();
}

void RangeReader::read(std::uint64_t begin, std::optional<std::uint64_t> end, Block& block) {
  const std::uint64_t first_byte =
      begin > format_.first_record() ? begin - 1 : format_.first_record();
  move_to(first_byte);
  // One read then serves both ends.
  if (end > first_byte) view(first_byte, *end - first_byte + first_reach + csv_lookahead);
  block.offset = first_record_from(begin);
  const std::uint64_t after = end ? first_record_from(*end) : end_of_file();
  if (after < block.offset) {
    throw InputError(
        "{}: stray quotes hide where its rows start; gzip it and set `data.order: blocks`, so that "
        "it is read in order",
        format_.locate(after, std::nullopt));
  }
  block.bytes = view(block.offset, after - block.offset);
  block.ends_file = ended_ && after == bytes_->position();
}

}  // namespace troupe
