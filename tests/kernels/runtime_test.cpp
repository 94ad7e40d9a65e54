#include <atomic>
#include <thread>

#include "kernels/buffer.hpp"
#include "kernels/thread_team.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {

TEST_CASE("a team runs each piece once, also for two callers at a time") {
  ThreadTeam team(3);
  std::atomic<int> faults = 0;
  const auto call = [&](std::uint64_t seed) {
    Random random(seed);
    for (int round = 0; round < 300; ++round) {
      std::vector<int> visits(draw(random, 0, 200));
      team.run_ranges(visits.size(), draw(random, 0, 9), [&](std::size_t first, std::size_t end) {
        for (std::size_t i = first; i < end; ++i) ++visits[i];
      });
      faults += std::ranges::count(visits, 1) == std::ssize(visits) ? 0 : 1;
    }
  };
  std::thread other(call, 1);
  call(2);
  other.join();
  CHECK(faults == 0);
}

TEST_CASE("a pool's buffers are aligned, never overlap, and come back") {
  for (const bool shareable : {false, true}) {
    BufferPool pool(shareable);
    Random random(1);
    std::vector<Buffer> held(20);
    for (int round = 0; round < 500; ++round) {
      const int slot = draw(random, 0, 19);
      CHECK(std::ranges::count(held[slot].as<char>(), slot) == held[slot].bytes());
      held[slot] = pool.take(draw(random, 1, 1 << draw(random, 1, 17)));
      CHECK(reinterpret_cast<std::uintptr_t>(held[slot].data()) % cache_line_bytes == 0);
      CHECK(pool.offset_of(held[slot]).has_value() == shareable);
      std::ranges::fill(held[slot].as<char>(), slot);
    }
    const std::byte* first = pool.take(1 << 20).data();
    CHECK(pool.take(1 << 20).data() == first);
  }
}

TEST_CASE("a buffer outlives its pool, and knows when it is shared") {
  const Buffer buffer = BufferPool().take_floats(100);
  buffer.floats()[99] = 2;
  CHECK(buffer.is_sole_owner());
  const Buffer last = buffer.float_slice(99, 1);
  CHECK(!buffer.is_sole_owner());
  CHECK(*last.floats() == 2);
}

}  // namespace troupe::test
