// Windows that are each a fair sample of the data, however it is sorted.
//
// The files are laid end to end, and cut into strands of equal size. Each stream has some strands,
// from all over the data. A strand is cut into as many pieces as an epoch has windows, and a window
// takes one piece of each of its stream's strands.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "model/input/window_reader.hpp"

namespace troupe {
namespace {

class SpreadWindows final : public WindowReader {
 public:
  SpreadWindows(const TrainingData& data, const Lane& lane)
      : files_(*data.dataset().files()),
        seed_(random_bits(data.shuffle_seed().value(), lane.stream)),
        stream_(lane.stream),
        streams_(lane.streams),
        cursors_(data.input().strands) {
    for (const ListedFile& file : data.input().files.files) {
      starts_.push_back(starts_.back() + file.unpacked_bytes);
      has_gzip_ |= file.unpacked_bytes != file.stamp.bytes;
    }
    windows_ = starts_.back() / streams_ / window_bytes + 1;
  }

  void begin(const WindowStart& start) override {
    if (order_.empty() || start.epoch != at_.epoch) order_windows(start.epoch);
    at_ = start;
    next_strand_ = 0;
    from_ = until_ = 0;
  }

  bool next(Block& block) override {
    while (from_ == until_) {
      if (next_strand_ == cursors_.size() || at_.chunk >= windows_) return false;
      choose_piece(next_strand_++);
    }
    // A piece that runs from one file into the next gives a block for each.
    const auto file =
        static_cast<std::uint32_t>(std::ranges::upper_bound(starts_, from_) - starts_.begin() - 1);
    const std::uint64_t end = std::min(until_, starts_[file + 1]);
    const bool ends_file = end == starts_[file + 1];
    Cursor& cursor = cursors_[next_strand_ - 1];
    if (!cursor.reader || cursor.file != file) cursor.reader.emplace(files_.range_reader(file));
    cursor.file = block.file = file;
    // A gzip file may be somewhat longer than it was thought to be.
    cursor.reader->read(from_ - starts_[file],
                        ends_file ? std::nullopt : std::optional(end - starts_[file]), block);
    if (!has_gzip_) cursor.reader.reset();
    from_ = end;
    return true;
  }

  WindowStart end() const override {
    return at_.chunk + 1 < windows_ ? WindowStart{at_.epoch, at_.chunk + 1}
                                    : WindowStart{at_.epoch + 1};
  }

 private:
  /// Where a strand has got to. With it, the next piece of a gzip file needs no seeking.
  struct Cursor {
    std::uint32_t file = 0;
    std::optional<RangeReader> reader;
  };

  void order_windows(std::uint64_t epoch) {
    order_.resize(windows_);
    std::iota(order_.begin(), order_.end(), 0);
    if (!has_gzip_) shuffle(order_, random_bits(seed_, epoch));
  }

  void choose_piece(std::uint64_t own_strand) {
    // Strands start at evenly scattered places. If all started at their first piece, files that
    // are each sorted, and as long as a strand, would all give the same kind of row.
    const double turn =
        random_unit(seed_, at_.epoch) + std::numbers::phi * static_cast<double>(own_strand);
    const auto first =
        static_cast<std::uint64_t>((turn - std::floor(turn)) * static_cast<double>(windows_));
    const std::uint64_t strand = own_strand * streams_ + stream_;
    const std::uint64_t piece = strand * windows_ + (first + order_[at_.chunk]) % windows_;
    from_ = start_of(piece);
    until_ = start_of(piece + 1);
  }

  std::uint64_t start_of(std::uint64_t piece) const {
    const std::uint64_t pieces = cursors_.size() * streams_ * windows_;
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(piece) * starts_.back() / pieces);
  }

  const RecordFiles& files_;
  std::uint64_t seed_;
  std::uint64_t stream_;
  std::uint64_t streams_;
  std::vector<std::uint64_t> starts_{0};  // Of each file, and then the end of all.
  bool has_gzip_ = false;
  std::uint64_t windows_ = 1;  // In an epoch.

  std::vector<std::uint64_t> order_;
  WindowStart at_;  // Its `chunk` counts windows.
  std::vector<Cursor> cursors_;
  std::size_t next_strand_ = 0;
  // What is left of the present piece.
  std::uint64_t from_ = 0;
  std::uint64_t until_ = 0;
};

}  // namespace

std::unique_ptr<WindowReader> make_spread_windows(const TrainingData& data, const Lane& lane) {
  return std::make_unique<SpreadWindows>(data, lane);
}

}  // namespace troupe
