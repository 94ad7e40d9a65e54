#pragma once

#include <cstdint>

#include "kernels/buffer.hpp"
#include "kernels/convolution.hpp"
#include "kernels/function_ref.hpp"
#include "kernels/ops.hpp"

namespace troupe {

/// How a GPU multiplies matrices. Storage is float32 in every case.
enum class Precision : std::uint8_t { float32, tf32, bf16 };

/// One ordered queue of work on a CPU or a GPU, used by one thread at a time. Calls may return
/// before their work is done; failures throw std::runtime_error, here or at the next `wait`.
class Device {
 public:
  virtual ~Device() = default;

  /// True if operations can use host memory as it is, with no upload.
  virtual bool is_host() const = 0;
  virtual Buffer allocate(std::size_t bytes) = 0;

  /// Later work sees the copy. `from` is on the host, or on any GPU if this is one; it must stay
  /// unchanged until `wait`. Work queued since the last `wait` must not use `to`: that is what
  /// lets the copy overlap it.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  /// Copies the result of earlier work to the host by the next `wait`. Later work must leave
  /// `from` alone until then.
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;

  virtual void multiply(const Product& product) = 0;
  /// Adds up the rows of `in` into the one row of `out`.
  virtual void sum_rows(const Matrix& in, const Target& out) = 0;
  virtual void run(const ops::Op& op) = 0;

  /// Null if it has none.
  virtual Convolver* convolver() { return nullptr; }

  /// Does `work`, which must queue the same operations on the same memory whenever `key` is the
  /// same, and no copies. A device may record it once and replay the recording.
  virtual void repeat(std::uint64_t key, FunctionRef<void()> work) = 0;

  virtual void wait() = 0;
};

}  // namespace troupe
