#include "kernels/cuda/gpu.hpp"

#include <array>

#include "kernels/accelerator.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/cuda/launch.hpp"

namespace troupe {
namespace {

using cuda::check;

constexpr std::size_t blas_workspace_bytes = std::size_t{32} << 20U;

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

std::string mebibytes(std::size_t bytes) { return std::to_string(bytes >> 20U) + " MiB"; }

Buffer allocate_on(int card, std::size_t bytes) {
  if (bytes == 0) return {};
  check(cudaSetDevice(card), "selecting the card");
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // Clears the error: the card is still usable.
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading the free memory");
    throw std::runtime_error("GPU " + std::to_string(card) +
                             " is out of memory: " + mebibytes(bytes) + " more are needed, and " +
                             mebibytes(free) + " of " + mebibytes(total) +
                             " are free. Lower train.batch_size, or spread the layers over more "
                             "devices; `troupe plan` shows what each needs");
  }
  check(status, "allocating memory");
  return {std::shared_ptr<void>(data, cudaFree), data, bytes};
}

/// Without this, copies between cards pass through the host.
void enable_peer_access(int card) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "counting the cards");
  for (int peer = 0; peer < count; ++peer) {
    int reachable = 0;
    if (peer != card) check(cudaDeviceCanAccessPeer(&reachable, card, peer), "probing a peer card");
    if (reachable == 0) continue;
    const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
    if (status == cudaErrorPeerAccessAlreadyEnabled) {
      cudaGetLastError();
    } else {
      check(status, "enabling peer access");
    }
  }
}

class CudaCard final : public Accelerator {
 public:
  CudaCard(int index, Precision precision, bool with_peers)
      : index_(index),
        sum_scratch_(allocate_on(index, cuda::sum_scratch_floats * sizeof(float))),
        blas_(precision, allocate_on(index, blas_workspace_bytes)) {
    for (auto& owned : streams_) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
      owned.reset(stream, cudaStreamDestroy);
    }
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_.reset(event, cudaEventDestroy);
    if (with_peers) enable_peer_access(index);
  }

  Buffer allocate(std::size_t bytes) override { return allocate_on(index_, bytes); }

  void copy(Stream stream, void* to, const void* from, std::size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, select(stream)), "copying");
  }

  void order(Stream earlier, Stream later) override {
    // A wait takes the event as it is at that moment, so one event serves all.
    check(cudaEventRecord(event_.get(), select(earlier)), "ordering streams");
    check(cudaStreamWaitEvent(select(later), event_.get(), 0), "ordering streams");
  }

  void synchronize(Stream stream) override {
    check(cudaStreamSynchronize(select(stream)), "running a step");
  }

  void multiply(const Product& product) override {
    blas_.multiply(product, select(Stream::compute));
    if (product.activation != Activation::none && product.activation != Activation::relu) {
      run(ops::for_activation<ops::Activate>(product.activation, product.out, product.out.matrix));
    }
  }

  void sum_rows(const Matrix& in, const Target& out) override {
    cuda::launch_sum_rows(in, out, sum_scratch_.floats(), select(Stream::compute));
  }

  void run(const ops::Op& op) override { cuda::launch(op, select(Stream::compute)); }

  std::function<void()> record(FunctionRef<void()> work) override {
    check(cudaStreamBeginCapture(select(Stream::compute), cudaStreamCaptureModeRelaxed),
          "recording a graph");
    work();
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(select(Stream::compute), &graph), "recording a graph");
    const Owned<cudaGraph_t> owned_graph(graph, cudaGraphDestroy);
    cudaGraphExec_t runnable = nullptr;
    check(cudaGraphInstantiate(&runnable, graph, 0), "preparing a graph");
    return [this, owned = Owned<cudaGraphExec_t>(runnable, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(owned.get(), select(Stream::compute)), "launching a graph");
    };
  }

 private:
  /// A thread may serve segments on several cards, so each call says which.
  cudaStream_t select(Stream stream) {
    check(cudaSetDevice(index_), "selecting the card");
    return streams_.at(static_cast<std::size_t>(stream)).get();
  }

  int index_;
  Buffer sum_scratch_;
  cuda::Blas blas_;
  std::array<Owned<cudaStream_t>, 3> streams_;
  Owned<cudaEvent_t> event_;
};

}  // namespace

GpuSurvey find_gpus() {
  GpuSurvey survey;
  try {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver) {
      return {{}, "there is no NVIDIA driver for CUDA " + std::to_string(CUDART_VERSION / 1000)};
    }
    if (status == cudaErrorNoDevice) return {{}, "no GPU is visible"};
    check(status, "counting the cards");
    cuda::Blas::require_library();
    for (int index = 0; index < count; ++index) {
      cudaDeviceProp card{};
      check(cudaGetDeviceProperties(&card, index), "reading a card's properties");
      if (card.major < 8) {
        return {{}, std::string(card.name) + " is older than compute capability 8.0"};
      }
      survey.gpus.push_back({card.name, card.totalGlobalMem});
    }
  } catch (const std::runtime_error& error) {
    return {{}, error.what()};
  }
  return survey;
}

std::unique_ptr<Device> make_gpu_device(const GpuRequest& request, BufferPool& pool) {
  auto card = std::make_unique<CudaCard>(request.card, request.precision, request.with_peers);
  pool.pin_with([card = request.card](void* data, std::size_t bytes) {
    // Any thread may grow the pool, and must not open the default card by doing so.
    check(cudaSetDevice(card), "selecting the card");
    check(cudaHostRegister(data, bytes, cudaHostRegisterPortable), "pinning host memory");
    return std::shared_ptr<void>(data, cudaHostUnregister);
  });
  return make_streamed_device(std::move(card));
}

}  // namespace troupe
