#include "kernels/cpu/cpu_device.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/direct_convolution.hpp"

namespace troupe {
namespace {

// Below these sizes, waking another thread costs more than it saves.
constexpr std::size_t elements_per_piece = std::size_t{8} * 1024;
constexpr std::size_t multiply_adds_per_piece = std::size_t{256} * 1024;

/// Rows of a product per block: what they need of the first factor then stays in the L2 cache.
constexpr int most_block_rows = 516;
constexpr std::size_t most_cached_floats = std::size_t{256} * 1024;

int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }

class CpuDevice final : public Device {
 public:
  CpuDevice(ThreadTeam& team, const CpuKernels& kernels) : team_(team), kernels_(kernels) {}

  bool is_host() const override { return true; }
  Buffer allocate(std::size_t bytes) override { return Buffer::zeroed(bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }

  void multiply(const Product& product) override {
    const Matrix& out = product.out.matrix;
    const int row_tiles = ceil_div(out.rows, kernels_.tile_rows);
    const int col_tiles = ceil_div(out.cols, kernels_.tile_cols);
    const std::size_t work = round_up(out.cols, 16) * out.rows * product.depth();
    const int threads =
        static_cast<int>(std::clamp<std::size_t>(work / multiply_adds_per_piece, 1, team_.size()));
    // Cutting rows repeats the packing of the second factor, so columns are cut first.
    int bands = ceil_div(out.rows, most_block_rows);
    // A kernel's gradient is cut as its update is, by rows, so that it stays in one core's cache.
    if (product.transpose_a && row_tiles >= 8 * threads)
      bands = static_cast<int>(round_up(bands, threads));
    while (bands < row_tiles && !shares_evenly(bands * col_tiles, threads)) ++bands;
    // Read by columns, rows that lie a multiple of 512 bytes apart evict each other from the cache,
    // and a factor that is larger than the cache comes from memory a few bytes at a time.
    const bool packs = product.transpose_a && col_tiles > 2 &&
                       (product.a.stride % 128 == 0 || product.a.size() > most_cached_floats);
    if (packs) pack_transposed(product.a);

    const auto block = [&](int index) {
      const int band = index / col_tiles;
      const int first_col = index % col_tiles * kernels_.tile_cols;
      const auto edge = [&](int at) {
        return std::min(
            out.rows, static_cast<int>(std::int64_t{row_tiles} * at / bands) * kernels_.tile_rows);
      };
      kernels_.multiply(product, {packs ? packed_.floats() : nullptr},
                        {edge(band), edge(band + 1), first_col,
                         std::min(out.cols, first_col + kernels_.tile_cols)});
    };
    if (threads > 1) return team_.run(bands * col_tiles, block);
    team_.run(1, [&](int) {
      for (int index = 0; index < bands * col_tiles; ++index) block(index);
    });
  }

  void sum_rows(const Matrix& in, const Target& out) override {
    constexpr int strip = 64;
    team_.run_ranges(ceil_div(in.cols, strip), 1 + 2 * elements_per_piece / strip / in.rows,
                     [&](std::size_t begin, std::size_t end) {
                       const int first = static_cast<int>(begin) * strip;
                       const int count = std::min(in.cols, static_cast<int>(end) * strip) - first;
                       kernels_.sum_rows(in.col_range(first, count),
                                         {out.matrix.col_range(first, count), out.accumulate});
                     });
  }

  void run(const ops::Op& op) override {
    const Matrix out = std::visit([](const auto& chosen) { return chosen.out.matrix; }, op);
    team_.run_ranges(out.rows, elements_per_piece / out.cols,
                     [&](std::size_t begin, std::size_t end) {
                       kernels_.run(op, static_cast<int>(begin), static_cast<int>(end));
                     });
  }

  Convolver* convolver() override { return &direct_; }
  void repeat(std::uint64_t /*key*/, FunctionRef<void()> work) override { work(); }
  void wait() override {}

 private:
  static bool shares_evenly(int pieces, int threads) {
    return pieces % threads == 0 || pieces >= 4 * threads;
  }

  void pack_transposed(const Matrix& a) {
    const int strip = kernels_.tile_rows;
    const std::size_t bytes = round_up(a.cols, strip) * a.rows * sizeof(float);
    if (packed_.bytes() < bytes) packed_ = Buffer::zeroed(bytes);
    team_.run_ranges(ceil_div(a.cols, strip), 1 + elements_per_piece / strip / a.rows,
                     [&](std::size_t begin, std::size_t end) {
                       kernels_.pack_transposed(a, static_cast<int>(begin) * strip,
                                                std::min(a.cols, static_cast<int>(end) * strip),
                                                packed_.floats());
                     });
  }

  ThreadTeam& team_;
  const CpuKernels& kernels_;
  DirectConvolution direct_{team_, kernels_};
  Buffer packed_;  // Grows during the first step only.
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(ThreadTeam& team, const CpuKernels& kernels) {
  return std::make_unique<CpuDevice>(team, kernels);
}

}  // namespace troupe
