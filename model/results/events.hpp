#pragma once

#include <memory>
#include <span>

#include "model/files/files.hpp"

namespace troupe {

/// Values for one step in TensorBoard: the bytes of a Summary message. Two of them joined are one.
namespace summary {

std::string scalar(std::string_view tag, double value);
std::string histogram(std::string_view tag, std::span<const float> values);
std::string text(std::string_view tag, std::string_view value);
/// Estimator's two summaries of a layer's output.
std::string activations(const std::string& layer, std::span<const float> values);

}  // namespace summary

/// A new TensorBoard event file in a folder. Times are Unix seconds.
class EventWriter {
 public:
  EventWriter(Files& files, const std::string& folder, double time);

  /// Tells TensorBoard to drop what it has from `step` on, as after going back to a checkpoint.
  void restart(double time, std::uint64_t step);
  void add(double time, std::uint64_t step, std::string_view summary);
  void flush();

 private:
  std::unique_ptr<WriteFile> file_;
  std::string pending_;
};

}  // namespace troupe
