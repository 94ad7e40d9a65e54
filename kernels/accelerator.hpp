#pragma once

#include <functional>
#include <memory>

#include "kernels/device.hpp"

namespace troupe {

/// A card with three queues that run independently unless told otherwise. It holds only the calls
/// into the driver; the ordering between the queues is in `make_streamed_device`, where it is
/// tested without a card.
class Accelerator {
 public:
  enum class Stream : std::uint8_t { uploads, compute, downloads };

  virtual ~Accelerator() = default;

  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void copy(Stream stream, void* to, const void* from, std::size_t bytes) = 0;
  /// Makes what is queued on `later` from now on wait for what is on `earlier` so far.
  virtual void order(Stream earlier, Stream later) = 0;
  virtual void synchronize(Stream stream) = 0;

  // These three go on the compute stream.
  virtual void multiply(const Product& product) = 0;
  virtual void sum_rows(const Matrix& in, const Target& out) = 0;
  virtual void run(const ops::Op& op) = 0;

  /// Records the compute that `work` queues, without doing it, and returns what queues it again.
  virtual std::function<void()> record(FunctionRef<void()> work) = 0;
};

std::unique_ptr<Device> make_streamed_device(std::unique_ptr<Accelerator> accelerator);

}  // namespace troupe
