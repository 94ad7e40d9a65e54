#pragma once

#include <future>

#include "model/input/dataset.hpp"
#include "model/input/lane.hpp"

namespace troupe {

/// Rows that are in memory together, and are shuffled among themselves.
struct Window {
  WindowStart start;
  WindowStart next;
  std::shared_ptr<const Examples> examples;
  std::vector<std::uint32_t> order;  ///< Empty for file order.
};

/// The windows of one stream. It decodes the next while the present one is in use.
class WindowStream {
 public:
  /// Part of the checkpoint format, like RecordFiles::block_bytes.
  static constexpr std::size_t window_bytes = std::size_t{8} << 20U;

  WindowStream(const Dataset& data, const Lane& lane, std::optional<std::uint64_t> shuffle_seed,
               std::uint64_t epochs, int threads);
  WindowStream(const WindowStream&) = delete;
  WindowStream& operator=(const WindowStream&) = delete;
  ~WindowStream();

  /// Valid until the next call.
  const Window& at(const WindowStart& start);

 private:
  Window load(const WindowStart& start);
  bool read_block(Block& block);
  void decode(Window& window);
  void deal_chunks(std::uint64_t epoch);

  const Dataset& data_;
  std::uint64_t stream_;
  std::uint64_t streams_;
  std::optional<std::uint64_t> shuffle_seed_;
  std::uint64_t epochs_;
  int threads_;
  Window current_;

  // Only one load runs at a time, and it has these to itself.
  std::optional<std::uint64_t> dealt_epoch_;
  std::vector<Chunk> chunks_;
  std::unique_ptr<RecordFiles::Reader> reader_;
  WindowStart reader_at_;
  std::size_t last_rows_ = 0;
  std::atomic<bool> abandoned_{false};
  std::future<Window> ahead_;
};

}  // namespace troupe
