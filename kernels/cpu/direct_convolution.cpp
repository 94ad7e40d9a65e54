#include "kernels/cpu/direct_convolution.hpp"

#include <algorithm>
#include <utility>

namespace troupe {
namespace {

constexpr int pixels_per_group = 512;
/// The kernel's gradient is summed in parts that depend on the shapes alone, never on the threads.
constexpr int most_parts = 16;
constexpr std::size_t most_summed_floats = std::size_t{16} << 20U;

/// The windows that carry the output's gradient back to the input.
ops::Slide reversed(const ops::Slide& slide) {
  return {slide.steps, slide.window, 1, slide.window - 1 - slide.padding, slide.size};
}

int padded_size(const ops::Slide& slide) { return slide.steps + slide.window - 1; }

int unpooled_width(const Convolution& convolution) {
  return convolution.windows.down.steps * convolution.windows.across.steps *
         convolution.kernel.cols;
}

void multiply(const CpuKernels& kernels, const Product& product, const std::vector<int>& rows,
              const std::vector<int>& depths) {
  kernels.multiply(product, {nullptr, rows.data(), depths.data()},
                   {0, product.out.matrix.rows, 0, product.out.matrix.cols});
}

}  // namespace

void DirectConvolution::Layout::set(const ops::Windows& its_windows, int its_channels) {
  windows = its_windows;
  channels = its_channels;
  const auto [down, across] = windows;
  const int line = padded_size(across) * channels;
  group = std::max(1, pixels_per_group / (down.steps * across.steps));
  starts.clear();
  for (int image = 0; image < group; ++image) {
    for (int y = 0; y < down.steps; ++y) {
      for (int x = 0; x < across.steps; ++x)
        starts.push_back((image * padded_size(down) + y) * line + x * channels);
    }
  }
  taps.clear();
  for (int y = 0; y < down.window; ++y) {
    for (int i = 0; i < across.window * channels; ++i) taps.push_back(y * line + i);
  }
}

std::size_t DirectConvolution::Layout::image_floats() const {
  return std::size_t{1} * padded_size(windows.down) * padded_size(windows.across) * channels;
}

void DirectConvolution::Layout::pad(const Matrix& images, float* padded) const {
  const auto [down, across] = windows;
  const std::ptrdiff_t line = std::ptrdiff_t{padded_size(across)} * channels;
  const std::ptrdiff_t run = std::ptrdiff_t{across.size} * channels;
  float* written = padded;
  for (int image = 0; image < images.rows; ++image) {
    for (int y = 0; y < down.size; ++y) {
      float* to = padded + image * image_floats() + (y + down.padding) * line +
                  std::ptrdiff_t{across.padding} * channels;
      std::fill(written, to, 0.0F);
      written = std::copy_n(images.row(image) + y * run, run, to);
    }
  }
  std::fill(written, padded + images.rows * image_floats(), 0.0F);
}

void DirectConvolution::reserve_scratch(const Convolution& convolution, int parts, int group,
                                        std::size_t padded_floats) {
  constexpr std::size_t line = cache_line_bytes / sizeof(float);
  padded_floats_ = round_up(group * padded_floats, line);
  scratch_floats_ =
      padded_floats_ +
      (convolution.pool ? round_up(std::size_t{1} * group * unpooled_width(convolution), line) : 0);
  if (scratch_.bytes() < parts * scratch_floats_ * sizeof(float))
    scratch_ = Buffer::zeroed(parts * scratch_floats_ * sizeof(float));
}

float* DirectConvolution::scratch(int part) const {
  return scratch_.floats() + part * scratch_floats_;
}

Matrix DirectConvolution::unpooled(const Convolution& convolution, int part, int images) const {
  return Matrix::packed(scratch(part) + padded_floats_, images, unpooled_width(convolution));
}

template <class Visit>
void DirectConvolution::each_group(int images, int parts, int group, Visit visit) {
  team_.run(parts, [&](int part) {
    const auto edge = [&](std::int64_t at) { return static_cast<int>(images * at / parts); };
    for (int first = edge(part); first < edge(part + 1); first += group)
      visit(part, first, std::min(group, edge(part + 1) - first), first > edge(part));
  });
}

void DirectConvolution::forward(const Convolution& convolution) {
  const auto [down, across] = convolution.windows;
  inward_.set(convolution.windows, convolution.kernel.rows / (down.window * across.window));
  const int parts = std::min(convolution.images.rows, team_.size() == 1 ? 1 : 4 * team_.size());
  reserve_scratch(convolution, parts, inward_.group, inward_.image_floats());
  each_group(convolution.images.rows, parts, inward_.group,
             [&](int part, int first, int count, bool /*continues*/) {
               inward_.pad(convolution.images.row_range(first, count), scratch(part));
               const Matrix result = convolution.out.row_range(first, count);
               const Matrix out = (convolution.pool ? unpooled(convolution, part, count) : result)
                                      .with_cols(convolution.kernel.cols);
               multiply(kernels_,
                        {{scratch(part), out.rows, convolution.kernel.rows},
                         convolution.kernel,
                         {out},
                         false,
                         false,
                         convolution.bias,
                         convolution.activation},
                        inward_.starts, inward_.taps);
               if (!convolution.pool) return;
               const int line = result.cols / convolution.pool->down.steps;
               const Matrix lines = result.with_cols(line);
               kernels_.run(
                   ops::MaxPool{{lines},
                                out,
                                convolution.winners.row_range(first, count).with_cols(line),
                                *convolution.pool},
                   0, lines.rows);
             });
}

/// By half a circle, with channels and filters swapped.
void DirectConvolution::turn_kernel(const Matrix& kernel, int channels) {
  const int taps = kernel.rows / channels;
  turned_.resize(kernel.size());
  const Matrix turned = Matrix::packed(turned_.data(), taps * kernel.cols, channels);
  team_.run_ranges(taps, 1, [&](std::size_t first, std::size_t end) {
    for (auto tap = static_cast<int>(first); tap < static_cast<int>(end); ++tap) {
      for (int c = 0; c < channels; ++c) {
        for (int f = 0; f < kernel.cols; ++f)
          turned((taps - 1 - tap) * kernel.cols + f, c) = kernel(tap * channels + c, f);
      }
    }
  });
}

void DirectConvolution::backward(const Convolution& convolution,
                                 const ConvolutionGradients& gradients) {
  const ops::Slide& down = convolution.windows.down;
  const ops::Slide& across = convolution.windows.across;
  const Matrix& kernel = convolution.kernel;
  const int channels = kernel.rows / (down.window * across.window);
  const bool wants_images = gradients.images.matrix.data != nullptr;
  inward_.set(convolution.windows, channels);
  outward_.set({reversed(down), reversed(across)}, kernel.cols);
  if (wants_images) turn_kernel(kernel, channels);
  const int group = std::min(inward_.group, outward_.group);
  const int sum_floats = (kernel.rows + 1) * kernel.cols;  // The bias is the last row.
  const int parts = std::min(
      {convolution.images.rows, most_parts, static_cast<int>(most_summed_floats / sum_floats) + 1});
  reserve_scratch(convolution, parts, group,
                  std::max(inward_.image_floats(), outward_.image_floats()));
  sums_.resize(std::size_t{1} * parts * sum_floats);
  const Matrix all_sums = Matrix::packed(sums_.data(), parts, sum_floats);

  each_group(
      convolution.images.rows, parts, group, [&](int part, int first, int count, bool continues) {
        Matrix by_image = gradients.of_out.row_range(first, count);
        const Matrix sums = all_sums.row_range(part, 1).with_cols(kernel.cols);
        if (convolution.activation != Activation::none) {
          kernels_.run(ops::for_activation<ops::ActivationGradient>(
                           convolution.activation, Target{by_image},
                           convolution.out.row_range(first, count), by_image),
                       0, count);
        }
        // A maximum is one of the activations, so their gradient and the bias's come from the
        // pooled values.
        if (gradients.bias.matrix.data != nullptr)
          kernels_.sum_rows(by_image.with_cols(kernel.cols),
                            {sums.row_range(kernel.rows, 1), continues});
        if (convolution.pool) {
          const Matrix pooled =
              std::exchange(by_image, unpooled(convolution, part, count)).with_cols(kernel.cols);
          const Matrix lines = by_image.with_cols(across.steps * kernel.cols);
          kernels_.run(
              ops::PoolGradient{{lines},
                                pooled,
                                convolution.winners.row_range(first, count).with_cols(kernel.cols),
                                *convolution.pool},
              0, lines.rows);
        }
        const Matrix dy = by_image.with_cols(kernel.cols);
        if (gradients.kernel.matrix.data != nullptr) {
          inward_.pad(convolution.images.row_range(first, count), scratch(part));
          multiply(kernels_,
                   {{scratch(part), kernel.rows, dy.rows},
                    dy,
                    {sums.row_range(0, kernel.rows), continues}},
                   inward_.taps, inward_.starts);
        }
        if (!wants_images) return;
        outward_.pad(by_image, scratch(part));
        const Matrix turned =
            Matrix::packed(turned_.data(), static_cast<int>(outward_.taps.size()), channels);
        const Target dx =
            Target{gradients.images.matrix.row_range(first, count), gradients.images.accumulate}
                .with_cols(channels);
        multiply(kernels_, {{scratch(part), dx.matrix.rows, turned.rows}, turned, dx},
                 outward_.starts, outward_.taps);
      });

  const int kernel_floats = kernel.rows * kernel.cols;
  if (gradients.bias.matrix.data != nullptr)
    kernels_.sum_rows(all_sums.col_range(kernel_floats, kernel.cols), gradients.bias);
  if (gradients.kernel.matrix.data == nullptr) return;
  team_.run_ranges(kernel_floats, 4096, [&](std::size_t first, std::size_t end) {
    const auto count = static_cast<int>(end - first);
    kernels_.sum_rows(all_sums.col_range(static_cast<int>(first), count),
                      {Matrix::packed(gradients.kernel.matrix.data + first, 1, count),
                       gradients.kernel.accumulate});
  });
}

}  // namespace troupe
