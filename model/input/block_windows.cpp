// Windows of consecutive blocks. Ranges of plain CSV files, and all other files whole, are dealt to
// the streams in file order or in random order.

#include <algorithm>
#include <numeric>

#include "model/input/window_reader.hpp"

namespace troupe {
namespace {

/// A part of the input that one stream takes in order. It is a range of a plain CSV file, or else
/// every `phases`-th block of a file that is read from its start.
struct Chunk {
  std::uint32_t file = 0;
  std::uint32_t phase = 0;
  std::uint32_t phases = 1;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool is_range() const { return end > 0; }
};

/// Chunks that cover each row once, in file order, and that the streams can share evenly.
std::vector<Chunk> cut_into_chunks(const TrainingData& data, std::size_t streams) {
  const auto& listed = data.input().files.files;
  std::vector<bool> is_plain;
  is_plain.reserve(listed.size());
  for (std::size_t file = 0; file < listed.size(); ++file) {
    is_plain.push_back(data.dataset().files()->is_plain_text(file));
  }
  // With few files that are read whole, several streams unpack one and each keeps its share.
  const auto whole = static_cast<std::size_t>(std::count(is_plain.begin(), is_plain.end(), false));
  const auto phases =
      static_cast<std::uint32_t>(whole >= 4 * streams ? 1 : streams / std::gcd(whole, streams));
  std::vector<Chunk> chunks;
  for (std::uint32_t file = 0; file < listed.size(); ++file) {
    if (is_plain[file]) {
      for (std::uint64_t begin = 0; begin < listed[file].stamp.bytes; begin += block_bytes) {
        chunks.push_back({.file = file, .begin = begin, .end = begin + block_bytes});
      }
    } else {
      for (std::uint32_t phase = 0; phase < phases; ++phase) {
        chunks.push_back({.file = file, .phase = phase, .phases = phases});
      }
    }
  }
  return chunks;
}

class BlockWindows final : public WindowReader {
 public:
  BlockWindows(const TrainingData& data, const Lane& lane)
      : data_(data),
        files_(*data.dataset().files()),
        stream_(lane.stream),
        streams_(lane.streams) {}

  void begin(const WindowStart& start) override {
    if (dealt_epoch_ != start.epoch) deal_chunks(start.epoch);
    if (at_ != start) reader_.reset();
    at_ = start;
    bytes_ = 0;
  }

  bool next(Block& block) override {
    while (bytes_ < window_bytes && at_.chunk < chunks_.size()) {
      if (next_of_chunk(chunks_[at_.chunk], block)) {
        ++at_.block;
        bytes_ += block.bytes.size();
        return true;
      }
      reader_.reset();
      at_ = {at_.epoch, at_.chunk + 1, 0};
    }
    return false;
  }

  WindowStart end() const override {
    return at_.chunk < chunks_.size() ? at_ : WindowStart{at_.epoch + 1};
  }

 private:
  void deal_chunks(std::uint64_t epoch) {
    dealt_epoch_ = epoch;
    std::vector<Chunk> all = cut_into_chunks(data_, streams_);
    if (const auto seed = data_.shuffle_seed()) shuffle(all, random_bits(*seed, epoch));
    // Whole files are far larger than ranges, so each kind is dealt evenly.
    if (streams_ > 1) {
      std::ranges::stable_partition(all, [](const Chunk& chunk) { return !chunk.is_range(); });
    }
    chunks_.clear();
    for (std::size_t i = stream_; i < all.size(); i += streams_) chunks_.push_back(all[i]);
  }

  bool next_of_chunk(const Chunk& chunk, Block& block) {
    block.file = chunk.file;
    if (chunk.is_range()) {
      if (at_.block == 0) files_.range_reader(chunk.file).read(chunk.begin, chunk.end, block);
      return at_.block == 0;
    }
    if (!reader_) {
      reader_.emplace(files_.block_reader(chunk.file));
      blocks_read_ = 0;
    }
    const std::uint64_t wanted = at_.block * chunk.phases + chunk.phase;
    for (; blocks_read_ <= wanted; ++blocks_read_) {
      if (!reader_->next(block)) return false;
    }
    return true;
  }

  const TrainingData& data_;
  const RecordFiles& files_;
  std::uint64_t stream_;
  std::uint64_t streams_;
  std::optional<std::uint64_t> dealt_epoch_;
  std::vector<Chunk> chunks_;
  WindowStart at_;
  std::size_t bytes_ = 0;  // Of the window so far.
  std::optional<BlockReader> reader_;
  std::uint64_t blocks_read_ = 0;
};

}  // namespace

std::unique_ptr<WindowReader> make_block_windows(const TrainingData& data, const Lane& lane) {
  return std::make_unique<BlockWindows>(data, lane);
}

}  // namespace troupe
