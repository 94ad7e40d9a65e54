#pragma once

// Images are height x width x channels. These operations see a batch of them as a packed matrix
// with a row for each pixel.

#include "kernels/matrix.hpp"

namespace troupe::ops {

/// How a window slides along one side of an image.
struct Slide {
  int size;  ///< Of the input.
  int window;
  int stride;
  int padding;  ///< Before the first pixel.
  int steps;    ///< The size of the output.

  TROUPE_KERNEL int origin(int step) const { return step * stride - padding; }
  TROUPE_KERNEL int first_pixel(int step) const { return origin(step) < 0 ? 0 : origin(step); }
  TROUPE_KERNEL int end_pixel(int step) const {
    return origin(step) + window < size ? origin(step) + window : size;
  }
  TROUPE_KERNEL bool halves() const { return window == 2 && stride == 2 && size == 2 * steps; }
  /// The steps whose window covers a pixel.
  TROUPE_KERNEL int first_step(int pixel) const {
    const int excess = pixel + padding - window;
    return excess < 0 ? 0 : excess / stride + 1;
  }
  TROUPE_KERNEL int end_step(int pixel) const {
    const int end = (pixel + padding) / stride + 1;
    return end < steps ? end : steps;
  }
};

struct Pixel {
  int image, y, x;
};

struct Windows {
  Slide down, across;

  static TROUPE_KERNEL Pixel locate(int row, int height, int width) {
    const int line = row / width;
    return {line / height, line % height, row % width};
  }
  /// Whether they are the usual pool's: two by two, with no overlap and nothing left over.
  TROUPE_KERNEL bool halve() const { return down.halves() && across.halves(); }
  TROUPE_KERNEL Pixel input_pixel(int row) const { return locate(row, down.size, across.size); }
  TROUPE_KERNEL Pixel output_pixel(int row) const { return locate(row, down.steps, across.steps); }
  TROUPE_KERNEL int input_row(int image, int y, int x) const {
    return (image * down.size + y) * across.size + x;
  }
  TROUPE_KERNEL int output_row(int image, int y, int x) const {
    return (image * down.steps + y) * across.steps + x;
  }
  /// The number of a pixel within the window at step (y, x).
  TROUPE_KERNEL int tap(const Pixel& pixel, int y, int x) const {
    return (pixel.y - down.origin(y)) * across.window + pixel.x - across.origin(x);
  }
  /// The pixels of a window that are not padding.
  TROUPE_KERNEL float area(int y, int x) const {
    return static_cast<float>((down.end_pixel(y) - down.first_pixel(y)) *
                              (across.end_pixel(x) - across.first_pixel(x)));
  }

  template <class Visit>
  TROUPE_KERNEL void each_pixel_of(const Pixel& step, Visit visit) const {
    for (int y = down.first_pixel(step.y); y < down.end_pixel(step.y); ++y) {
      for (int x = across.first_pixel(step.x); x < across.end_pixel(step.x); ++x) {
        visit(Pixel{step.image, y, x});
      }
    }
  }
  template <class Visit>
  TROUPE_KERNEL void each_step_over(const Pixel& pixel, Visit visit) const {
    const int first_x = across.first_step(pixel.x);
    const int end_x = across.end_step(pixel.x);
    const int end_y = down.end_step(pixel.y);
    for (int y = down.first_step(pixel.y); y < end_y; ++y) {
      for (int x = first_x; x < end_x; ++x) visit(y, x);
    }
  }
};

/// Row r of a target, ready to be added to.
template <class Team>
TROUPE_KERNEL float* begin_sum(const Target& out, int r, Team team) {
  float* sums = out.matrix.row(r);
  if (!out.accumulate) team.each(out.matrix.cols, [&](int c) { sums[c] = 0; });
  return sums;
}

/// Lays each window out as a row, which turns a convolution into a matrix product.
struct Patches {
  Target out;
  Matrix in;
  Windows windows;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const Pixel step = windows.output_pixel(r);
    const int left = windows.across.origin(step.x);
    const int run = windows.across.window * in.cols;
    const int first = (windows.across.first_pixel(step.x) - left) * in.cols;
    const int end = (windows.across.end_pixel(step.x) - left) * in.cols;
    float* to = out.matrix.row(r);
    for (int line = 0; line < windows.down.window; ++line, to += run) {
      const int y = windows.down.origin(step.y) + line;
      const bool inside = y >= 0 && y < windows.down.size;
      if (!inside || end - first < run) team.each(run, [&](int i) { to[i] = 0; });
      if (!inside) continue;
      const float* from = in.data;
      const std::ptrdiff_t offset = windows.input_row(step.image, y, left) * in.stride;
      if (end - first == run) {
        team.each(run, [&](int i) { to[i] = from[offset + i]; });
      } else {
        team.each(end, [&](int i) {
          if (i >= first) to[i] = from[offset + i];
        });
      }
    }
  }
};

struct PatchesGradient {
  Target out;
  Matrix patches;
  Windows windows;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    const Pixel pixel = windows.input_pixel(r);
    const int channels = out.matrix.cols;
    float* sums = begin_sum(out, r, team);
    windows.each_step_over(pixel, [&](int y, int x) {
      const float* from =
          &patches(windows.output_row(pixel.image, y, x), windows.tap(pixel, y, x) * channels);
      team.each(channels, [&](int c) { sums[c] += from[c]; });
    });
  }
};

// A row of a pool's `out` is a whole line of an image, as a pixel is too little work for one.

struct MaxPool {
  Target out;
  Matrix in;
  Matrix winners;  ///< Like `out`, it receives the tap of each maximum; the first one wins a tie.
  Windows windows;
  template <class Team>
  TROUPE_KERNEL void halve(int r, Team team) const {
    const int channels = in.cols;
    for (int x = 0; x < windows.across.steps; ++x) {
      const float* upper = in.row(2 * (r * windows.across.size + x));
      const float* lower = upper + windows.across.size * in.stride;
      float* top = &out.matrix(r, x * channels);
      float* winner = &winners(r, x * channels);
      team.each(channels, [&](int c) {
        const float tap0 = upper[c];
        const float tap1 = upper[channels + c];
        const float tap2 = lower[c];
        const float tap3 = lower[channels + c];
        const float high = tap1 > tap0 ? tap1 : tap0;
        const float low = tap3 > tap2 ? tap3 : tap2;
        const float high_tap = tap1 > tap0 ? 1.0F : 0.0F;
        const float low_tap = tap3 > tap2 ? 3.0F : 2.0F;
        top[c] = low > high ? low : high;
        winner[c] = low > high ? low_tap : high_tap;
      });
    }
  }

  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    if (windows.halve()) return halve(r, team);
    for (Pixel step{r / windows.down.steps, r % windows.down.steps, 0};
         step.x < windows.across.steps; ++step.x) {
      float* top = &out.matrix(r, step.x * in.cols);
      float* winner = &winners(r, step.x * in.cols);
      bool is_first = true;
      windows.each_pixel_of(step, [&](const Pixel& pixel) {
        const float* from = in.row(windows.input_row(pixel.image, pixel.y, pixel.x));
        const auto tap = static_cast<float>(windows.tap(pixel, step.y, step.x));
        if (is_first) {
          team.each(in.cols, [&](int c) {
            top[c] = from[c];
            winner[c] = tap;
          });
        } else {
          team.each(in.cols, [&](int c) {
            const float value = from[c];
            const float best = top[c];
            const float best_tap = winner[c];
            top[c] = value > best ? value : best;
            winner[c] = value > best ? tap : best_tap;
          });
        }
        is_first = false;
      });
    }
  }
};

struct AveragePool {
  Target out;
  Matrix in;
  Windows windows;
  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    for (Pixel step{r / windows.down.steps, r % windows.down.steps, 0};
         step.x < windows.across.steps; ++step.x) {
      const float share = 1.0F / windows.area(step.y, step.x);
      float* sums = &out.matrix(r, step.x * in.cols);
      team.each(in.cols, [&](int c) { sums[c] = 0; });
      windows.each_pixel_of(step, [&](const Pixel& pixel) {
        const float* from = in.row(windows.input_row(pixel.image, pixel.y, pixel.x));
        team.each(in.cols, [&](int c) { sums[c] += share * from[c]; });
      });
    }
  }
};

struct PoolGradient {
  Target out;
  Matrix dy;
  Matrix winners;  ///< MaxPool's; null for an average.
  Windows windows;
  template <class Team>
  TROUPE_KERNEL void undo_halving(int r, Team team) const {
    const int channels = dy.cols;
    const float left_tap = r % 2 == 0 ? 0.0F : 2.0F;
    for (int x = 0; x < windows.across.steps; ++x) {
      const float* from = dy.row(r / 2 * windows.across.steps + x);
      const float* winner = winners.row(r / 2 * windows.across.steps + x);
      float* to = &out.matrix(r, 2 * x * channels);
      team.each(channels, [&](int c) {
        const float value = from[c];
        const float tap = winner[c];
        to[c] = tap == left_tap ? value : 0.0F;
        to[channels + c] = tap == left_tap + 1 ? value : 0.0F;
      });
    }
  }

  template <class Team>
  TROUPE_KERNEL void row(int r, Team team) const {
    if (windows.halve() && winners.data != nullptr && !out.accumulate) return undo_halving(r, team);
    Pixel pixel{r / windows.down.size, r % windows.down.size, 0};
    begin_sum(out, r, team);
    team.meet();
    const int end_y = windows.down.end_step(pixel.y);
    for (int y = windows.down.first_step(pixel.y); y < end_y; ++y) {
      for (int x = 0; x < windows.across.steps; ++x) {
        const int step = windows.output_row(pixel.image, y, x);
        const float* from = dy.row(step);
        for (pixel.x = windows.across.first_pixel(x); pixel.x < windows.across.end_pixel(x);
             ++pixel.x) {
          float* sums = &out.matrix(r, pixel.x * dy.cols);
          if (winners.data == nullptr) {
            const float share = 1.0F / windows.area(y, x);
            team.each(dy.cols, [&](int c) { sums[c] += share * from[c]; });
          } else {
            const float* winner = winners.row(step);
            const auto tap = static_cast<float>(windows.tap(pixel, y, x));
            team.each(dy.cols,
                      [&](int c) { sums[c] += from[c] * (winner[c] == tap ? 1.0F : 0.0F); });
          }
        }
      }
    }
  }
};

}  // namespace troupe::ops
