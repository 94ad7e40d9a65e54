#include "model/input/window.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/random.hpp"
#include "model/input/block_pipeline.hpp"

namespace troupe {
namespace {

template <class T>
void shuffle(std::vector<T>& items, std::uint64_t key) {
  for (std::size_t i = items.size(); i > 1; --i)
    std::swap(items[i - 1], items[random_below(key, i, i)]);
}

}  // namespace

WindowStream::WindowStream(const Dataset& data, const Lane& lane,
                           std::optional<std::uint64_t> shuffle_seed, std::uint64_t epochs,
                           int threads)
    : data_(data),
      stream_(lane.stream),
      streams_(lane.streams),
      shuffle_seed_(shuffle_seed),
      epochs_(epochs),
      threads_(threads) {}

WindowStream::~WindowStream() { abandoned_ = true; }

const Window& WindowStream::at(const WindowStart& start) {
  if (current_.examples && current_.start == start) return current_;
  current_ = ahead_.valid() ? ahead_.get() : Window();
  if (!current_.examples || current_.start != start) current_ = load(start);
  if (!data_.is_resident() && current_.next.epoch < epochs_) {
    ahead_ = std::async(std::launch::async, [this, next = current_.next] { return load(next); });
  }
  return current_;
}

Window WindowStream::load(const WindowStart& start) {
  Window window{start, {start.epoch + 1}};
  if (data_.is_resident()) {
    window.examples = data_.resident();
  } else {
    decode(window);
  }
  if (shuffle_seed_) {
    std::uint64_t key = *shuffle_seed_;
    for (const std::uint64_t part : {start.epoch, stream_, start.chunk, start.block}) {
      key = random_bits(key, part);
    }
    window.order.resize(window.examples->rows);
    std::iota(window.order.begin(), window.order.end(), 0);
    shuffle(window.order, key);
  }
  return window;
}

void WindowStream::deal_chunks(std::uint64_t epoch) {
  if (dealt_epoch_ == epoch) return;
  dealt_epoch_ = epoch;
  std::vector<Chunk> all = data_.files().chunks(streams_);
  if (shuffle_seed_) shuffle(all, random_bits(*shuffle_seed_, epoch));
  // Whole files are far larger than ranges, so each kind is dealt evenly.
  if (streams_ > 1)
    std::ranges::stable_partition(all, [](const Chunk& chunk) { return chunk.end == 0; });
  chunks_.clear();
  for (std::size_t i = stream_; i < all.size(); i += streams_) chunks_.push_back(all[i]);
}

bool WindowStream::read_block(Block& block) {
  for (WindowStart& at = reader_at_; at.chunk < chunks_.size() && !abandoned_;
       at = {at.epoch, at.chunk + 1, 0}) {
    if (!reader_) {
      reader_ = std::make_unique<RecordFiles::Reader>(data_.files(), chunks_[at.chunk]);
      for (std::uint64_t skipped = 0; skipped < at.block && !abandoned_; ++skipped)
        reader_->next(block);
    }
    if (reader_->next(block)) {
      ++at.block;
      return true;
    }
    reader_.reset();
  }
  return false;
}

void WindowStream::decode(Window& window) {
  deal_chunks(window.start.epoch);
  auto examples = std::make_shared<Examples>(data_.encoder().empty_examples());
  const std::size_t expected = last_rows_ + last_rows_ / 8;
  examples->numeric.reserve(expected * examples->numeric_width);
  examples->id_starts.reserve(expected * examples->id_columns);
  examples->ids.reserve(expected * examples->id_columns);

  if (reader_at_ != window.start) reader_.reset();
  reader_at_ = window.start;
  std::size_t bytes = 0;
  each_block_in_parallel(
      [&](Block& block) {
        if (bytes >= window_bytes || !read_block(block)) return false;
        bytes += block.bytes.size();
        return true;
      },
      threads_, [&](Block& block) { return data_.decode(block); },
      [&](const std::shared_ptr<const Examples>& part) {
        examples->append(*part);
        return true;
      });
  if (reader_at_.chunk < chunks_.size()) window.next = reader_at_;
  last_rows_ = examples->rows;
  window.examples = std::move(examples);
}

}  // namespace troupe
