#include "kernels/thread_team.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace troupe {
namespace {

/// Longer than the gaps between a step's operations; waking a sleeper costs about as much.
constexpr std::chrono::microseconds spin_time{200};

/// Denormals, which decaying optimizer slots reach, are a hundred times slower on some CPUs.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040U); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#endif
};

template <class Done>
bool spin_until(Done done) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      _mm_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int available_cores() {
  cpu_set_t mask;
  int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                  ? CPU_COUNT(&mask)
                  : static_cast<int>(std::thread::hardware_concurrency());
  long quota = 0;
  long period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<int>((quota + period - 1) / period));
  }
  return std::max(cores, 1);
}

ThreadTeam::~ThreadTeam() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
  for (auto& helper : helpers_) helper.join();
}

void ThreadTeam::run(int count, FunctionRef<void(int)> piece) {
  [[maybe_unused]] const FlushDenormals flush;
  if (size_ == 1 || count <= 1 || busy_.exchange(true)) {
    for (int i = 0; i < count; ++i) piece(i);
    return;
  }
  if (helpers_.empty()) {
    shares_ = std::vector<Share>(size_);
    for (int member = 1; member < size_; ++member)
      helpers_.emplace_back([=, this] { help(member); });
  }
  piece_ = &piece;
  unfinished_ = count;
  const auto bound = [&](std::uint64_t member) { return (member * count + size_ - 1) / size_; };
  for (int member = 0; member < size_; ++member) {
    shares_[member].next_and_end = bound(member + 1) << 32U | bound(member);
  }
  ++round_;
  round_.notify_all();
  claim_pieces(0);
  while (!spin_until([&] { return unfinished_ == 0; })) {
  }
  busy_ = false;
}

void ThreadTeam::run_ranges(std::size_t count, std::size_t grain,
                            FunctionRef<void(std::size_t, std::size_t)> range) {
  const std::size_t most = size_ == 1 ? 1 : static_cast<std::size_t>(size_) * 2;
  const std::size_t pieces =
      std::clamp<std::size_t>(count / std::max<std::size_t>(grain, 1), 1, most);
  run(static_cast<int>(pieces), [&](int piece) {
    const auto index = static_cast<std::size_t>(piece);
    range(count * index / pieces, count * (index + 1) / pieces);
  });
}

void ThreadTeam::claim_pieces(int member) {
  for (int offset = 0; offset < size_; ++offset) {
    auto& share = shares_[(member + offset) % size_].next_and_end;
    std::uint64_t seen = share;
    while (static_cast<std::uint32_t>(seen) < seen >> 32U) {
      if (!share.compare_exchange_weak(seen, seen + 1)) continue;
      (*piece_)(static_cast<int>(static_cast<std::uint32_t>(seen)));
      --unfinished_;
      seen = share;
    }
  }
}

void ThreadTeam::help(int member) {
  [[maybe_unused]] const FlushDenormals flush;
  while (true) {
    const int round = round_;
    if (stopping_) return;
    claim_pieces(member);
    if (!spin_until([&] { return round_ != round; })) round_.wait(round);
  }
}

}  // namespace troupe
