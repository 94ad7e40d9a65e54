#include "model/input/window.hpp"

#include <numeric>

#include "model/input/block_pipeline.hpp"

namespace troupe {

WindowStream::WindowStream(const TrainingData& data, const Lane& lane, std::uint64_t epochs,
                           int threads)
    : data_(data),
      stream_(lane.stream),
      first_epoch_(lane.window.epoch),
      epochs_(epochs),
      threads_(threads),
      reader_(data.is_resident() ? nullptr : WindowReader::of(data, lane)) {}

WindowStream::~WindowStream() { abandoned_ = true; }

const Window& WindowStream::at(const WindowStart& start) {
  if (current_.examples && current_.start == start) return current_;
  current_ = ahead_.valid() ? ahead_.get() : Window();
  if (!current_.examples || current_.start != start) current_ = load(start);
  if (data_.is_resident()) return current_;
  if (start.epoch == first_epoch_) data_.note(current_.examples->tally);
  if (current_.next.epoch < epochs_) {
    ahead_ = std::async(std::launch::async, [this, next = current_.next] { return load(next); });
  }
  return current_;
}

Window WindowStream::load(const WindowStart& start) {
  Window window{start, {start.epoch + 1}};
  if (data_.is_resident()) {
    window.examples = data_.resident();
    window.checksum = data_.resident_checksum();
  } else {
    decode(window);
  }
  if (const auto seed = data_.shuffle_seed()) {
    std::uint64_t key = *seed;
    for (const std::uint64_t part : {start.epoch, stream_, start.chunk, start.block}) {
      key = random_bits(key, part);
    }
    window.order.resize(window.examples->rows);
    std::iota(window.order.begin(), window.order.end(), 0);
    shuffle(window.order, key);
  }
  return window;
}

void WindowStream::decode(Window& window) {
  auto examples = std::make_shared<Examples>(data_.dataset().encoder().empty_examples());
  const std::size_t expected = last_rows_ + last_rows_ / 8;
  examples->numeric.reserve(expected * examples->numeric_width);
  examples->id_starts.reserve(expected * examples->id_columns);
  examples->ids.reserve(expected * examples->id_columns);

  reader_->begin(window.start);
  const auto next = [&](Block& block) {
    if (abandoned_ || !reader_->next(block)) return false;
    if (window.start.epoch == 0) window.checksum += checksum_of(block);
    return true;
  };
  each_block_in_parallel(
      next, threads_, [&](const Block& block) { return data_.decode(block); },
      [&](const Examples& part) {
        examples->append(part);
        return true;
      });
  window.next = reader_->end();
  last_rows_ = examples->rows;
  window.examples = std::move(examples);
}

}  // namespace troupe
