#pragma once

#include <deque>
#include <future>

#include "kernels/thread_team.hpp"
#include "model/input/record_files.hpp"

namespace troupe {

/// Calls `work` on up to `threads` of the blocks that `next` gives, and hands the results to `take`
/// in their order until it returns false. Only a few blocks are in memory at a time.
template <class Work, class Take>
void each_block_in_parallel(FunctionRef<bool(Block&)> next, int threads, const Work& work,
                            const Take& take) {
  std::deque<std::future<std::invoke_result_t<Work, Block&>>> running;
  const auto take_oldest = [&] {
    auto result = running.front().get();
    running.pop_front();
    return take(std::move(result));
  };
  const auto policy = threads > 1 ? std::launch::async : std::launch::deferred;
  for (Block block; next(block); block = {}) {
    running.push_back(
        std::async(policy, [&work, own = std::move(block)]() mutable { return work(own); }));
    if (std::ssize(running) > threads && !take_oldest()) return;
  }
  while (!running.empty() && take_oldest()) {
  }
}

/// The same for all blocks of the files, in file order and on all cores.
template <class Work, class Take>
void each_block_in_parallel(const RecordFiles& files, const Work& work, const Take& take) {
  AllBlocks blocks(files);
  const auto next = [&](Block& block) { return blocks.next(block); };
  each_block_in_parallel(next, available_cores(), work, take);
}

}  // namespace troupe
