#include "kernels/accelerator.hpp"

#include <unordered_map>
#include <utility>

namespace troupe {
namespace {

/// Streamed data can end in batches of many sizes, each of which would keep a recording.
constexpr std::size_t most_recordings = 1024;

class StreamedDevice final : public Device {
  using Stream = Accelerator::Stream;

 public:
  explicit StreamedDevice(std::unique_ptr<Accelerator> card) : card_(std::move(card)) {}

  bool is_host() const override { return false; }
  Buffer allocate(std::size_t bytes) override { return card_->allocate(bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    card_->copy(Stream::uploads, to, from, bytes);
    unordered_uploads_ = true;
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    if (unordered_uploads_) begin_compute();
    if (std::exchange(unordered_compute_, false)) card_->order(Stream::compute, Stream::downloads);
    card_->copy(Stream::downloads, to, from, bytes);
    downloading_ = true;
  }

  void multiply(const Product& product) override { begin_compute().multiply(product); }
  void sum_rows(const Matrix& in, const Target& out) override { begin_compute().sum_rows(in, out); }
  void run(const ops::Op& op) override { begin_compute().run(op); }

  void repeat(std::uint64_t key, FunctionRef<void()> work) override {
    begin_compute();
    const auto found = recordings_.find(key);
    if (found == recordings_.end()) {
      // The first time lets the libraries choose and load their kernels, which cannot be recorded.
      if (recordings_.size() < most_recordings) recordings_.emplace(key, nullptr);
      return work();
    }
    if (!found->second) found->second = card_->record(work);
    found->second();
  }

  void wait() override {
    if (std::exchange(unordered_uploads_, false)) card_->synchronize(Stream::uploads);
    if (std::exchange(unordered_compute_, false)) card_->synchronize(Stream::compute);
    if (std::exchange(downloading_, false)) card_->synchronize(Stream::downloads);
  }

 private:
  Accelerator& begin_compute() {
    if (std::exchange(unordered_uploads_, false)) card_->order(Stream::uploads, Stream::compute);
    unordered_compute_ = true;
    return *card_;
  }

  std::unique_ptr<Accelerator> card_;
  std::unordered_map<std::uint64_t, std::function<void()>> recordings_;
  // Each is set while its stream has work that no later stream waits for.
  bool unordered_uploads_ = false;
  bool unordered_compute_ = false;
  bool downloading_ = false;
};

}  // namespace

std::unique_ptr<Device> make_streamed_device(std::unique_ptr<Accelerator> accelerator) {
  return std::make_unique<StreamedDevice>(std::move(accelerator));
}

}  // namespace troupe
