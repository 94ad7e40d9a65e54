#include "apps/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace troupe {
namespace {

constexpr std::string_view clear_line = "\r\033[K";

/// One write for each, so that the lines of several processes do not mix.
void emit(const std::string& text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

Terminal::Terminal() : is_live_(isatty(STDERR_FILENO) != 0) {}

void Terminal::log(std::string_view line) {
  const std::lock_guard lock(mutex_);
  emit(fmt::format("{}{}\n{}", is_live_ ? clear_line : "", line, bar_));
}

void Terminal::show(const JobStatus& status) {
  constexpr std::size_t width = 24;
  const std::lock_guard lock(mutex_);
  const bool is_training = status.state == "training";
  if (!is_live_) {
    if (!is_training || status.training_seconds < next_line_seconds_) return;
    next_line_seconds_ = status.training_seconds + 10;
    return emit(progress_text(status) + "\n");
  }
  if (!is_training && bar_.empty()) return;
  bar_ = is_training ? progress_text(status) : "";
  if (is_training && status.progress >= 0) {
    bar_.insert(0, fmt::format("[{:<{}}] {:3.0f}% ",
                               std::string(static_cast<std::size_t>(status.progress * width), '#'),
                               width, 100 * status.progress));
  }
  bar_.resize(std::min<std::size_t>(bar_.size(), 79));
  emit(std::string(clear_line) + bar_);
}

std::string progress_text(const JobStatus& status) {
  return fmt::format("step {}, loss {:.4g}, {:.0f} examples/s", status.step, status.loss,
                     status.examples_per_sec);
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace troupe
