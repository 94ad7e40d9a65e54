#pragma once

#include <future>

#include "model/input/window_reader.hpp"

namespace troupe {

/// Rows that are in memory together, and are shuffled among themselves.
struct Window {
  WindowStart start;
  WindowStart next;
  std::shared_ptr<const Examples> examples;
  std::vector<std::uint32_t> order;  ///< Empty for file order.
  std::uint64_t checksum = 0;        ///< Of its blocks, in the first epoch.
};

/// The windows of one stream. It decodes the next while the present one is in use.
class WindowStream {
 public:
  WindowStream(const TrainingData& data, const Lane& lane, std::uint64_t epochs, int threads);
  WindowStream(const WindowStream&) = delete;
  WindowStream& operator=(const WindowStream&) = delete;
  ~WindowStream();

  /// Valid until the next call.
  const Window& at(const WindowStart& start);

 private:
  Window load(const WindowStart& start);
  void decode(Window& window);

  const TrainingData& data_;
  std::uint64_t stream_;
  std::uint64_t first_epoch_;
  std::uint64_t epochs_;
  int threads_;
  Window current_;

  // Only one load runs at a time, and it has these to itself.
  std::unique_ptr<WindowReader> reader_;
  std::size_t last_rows_ = 0;
  std::atomic<bool> abandoned_{false};
  std::future<Window> ahead_;
};

}  // namespace troupe
