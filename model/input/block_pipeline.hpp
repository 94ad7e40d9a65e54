#pragma once

#include <deque>
#include <future>

#include "kernels/thread_team.hpp"
#include "model/input/record_files.hpp"

namespace troupe {

/// Reads all blocks in file order, calls `work` on several at once, and hands the results to `take`
/// in that order until it returns false. Only a few blocks are in memory at a time.
template <class Work, class Take>
void each_block_in_parallel(const RecordFiles& files, const Work& work, const Take& take) {
  const auto ahead = static_cast<std::size_t>(available_cores());
  std::deque<std::future<std::invoke_result_t<Work, Block&>>> running;
  const auto take_oldest = [&] {
    auto result = running.front().get();
    running.pop_front();
    return take(std::move(result));
  };
  for (const Chunk& chunk : files.whole_files()) {
    RecordFiles::Reader reader(files, chunk);
    for (Block block; reader.next(block); block = {}) {
      running.push_back(std::async(
          std::launch::async, [&work, own = std::move(block)]() mutable { return work(own); }));
      if (running.size() > ahead && !take_oldest()) return;
    }
  }
  while (!running.empty() && take_oldest()) {
  }
}

}  // namespace troupe
