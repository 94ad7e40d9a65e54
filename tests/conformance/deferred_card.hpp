#pragma once

#include <deque>

#include "kernels/accelerator.hpp"
#include "kernels/cpu/cpu_device.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {

/// A card made of the CPU. It does nothing until it must, and then runs its streams in a random
/// order that only `order` restrains, so a missing dependency gives a wrong result. Fresh memory
/// holds NaN.
class DeferredCard final : public Accelerator {
 public:
  explicit DeferredCard(std::uint64_t seed) : random_(seed) {}

  Buffer allocate(std::size_t bytes) override {
    Buffer memory = Buffer::zeroed(bytes);
    std::ranges::fill(memory.as<float>(), NAN);
    return memory;
  }
  void copy(Stream stream, void* to, const void* from, std::size_t bytes) override {
    REQUIRE(recording_ == nullptr);
    queue(stream).items.push_back({[=, this] { cpu_->upload(to, from, bytes); }});
  }
  void order(Stream earlier, Stream later) override {
    REQUIRE(recording_ == nullptr);
    queue(later).items.push_back(
        {[] {}, earlier, queue(earlier).done + queue(earlier).items.size()});
  }
  void synchronize(Stream stream) override {
    while (!queue(stream).items.empty()) {
      Queue& chosen = queues_.at(random_() % queues_.size());
      if (chosen.items.empty() ||
          queue(chosen.items.front().awaits).done < chosen.items.front().count)
        continue;
      chosen.items.front().work();
      chosen.items.pop_front();
      ++chosen.done;
    }
  }

  void multiply(const Product& product) override {
    compute([=, this] { cpu_->multiply(product); });
  }
  void sum_rows(const Matrix& in, const Target& out) override {
    compute([=, this] { cpu_->sum_rows(in, out); });
  }
  void run(const ops::Op& op) override {
    compute([=, this] { cpu_->run(op); });
  }

  std::function<void()> record(FunctionRef<void()> work) override {
    std::vector<std::function<void()>> steps;
    recording_ = &steps;
    work();
    recording_ = nullptr;
    return [this, steps] {
      for (const auto& step : steps) compute(step);
    };
  }

 private:
  struct Item {
    std::function<void()> work;
    Stream awaits = Stream::compute;
    std::size_t count = 0;
  };
  struct Queue {
    std::deque<Item> items;
    std::size_t done = 0;
  };

  Queue& queue(Stream stream) { return queues_.at(static_cast<std::size_t>(stream)); }
  void compute(const std::function<void()>& work) {
    recording_ != nullptr ? recording_->push_back(work)
                          : queue(Stream::compute).items.push_back({work});
  }

  Random random_;
  ThreadTeam team_{1};
  std::unique_ptr<Device> cpu_ = make_cpu_device(team_);
  std::array<Queue, 3> queues_;
  std::vector<std::function<void()>>* recording_ = nullptr;
};

}  // namespace troupe::test
