// The numbers are the field tags of TensorFlow's event.proto and summary.proto.

#include "model/results/events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "model/files/record_frame.hpp"

namespace troupe {
namespace {

using protozero::pbf_writer;

template <class Fill>
std::string summary_value(std::string_view tag, Fill fill) {
  std::string bytes;
  {
    pbf_writer summary(bytes);
    pbf_writer value(summary, 1);
    value.add_string(1, tag.data(), tag.size());
    fill(value);
  }
  return bytes;
}

template <class Fill>
std::string event_record(double time, std::uint64_t step, Fill fill) {
  std::string bytes;
  pbf_writer event(bytes);
  event.add_double(1, time);
  event.add_uint64(2, step);
  fill(event);
  return record_frame::wrap(bytes);
}

/// TensorFlow's limits grow by a tenth from 1e-12, on both sides of zero.
constexpr double least_limit = 1e-12;
constexpr double limit_growth = 1.1;

double bucket_limit(int bucket) {
  return bucket == 0
             ? 0
             : std::copysign(least_limit * std::pow(limit_growth, std::abs(bucket) - 1), bucket);
}

int bucket_of(float value) {
  const float magnitude = std::abs(value);
  const int steps = magnitude < least_limit
                        ? 0
                        : 1 + static_cast<int>((std::log(magnitude) - std::log(least_limit)) /
                                               std::log(limit_growth));
  return value < 0 ? -steps : steps + 1;
}

}  // namespace

std::string summary::scalar(std::string_view tag, double value) {
  return summary_value(tag, [&](pbf_writer& out) { out.add_float(2, static_cast<float>(value)); });
}

std::string summary::histogram(std::string_view tag, std::span<const float> values) {
  std::map<int, double> buckets;
  double least = std::numeric_limits<double>::max();
  double most = -least;
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    ++buckets[bucket_of(value)];
    least = std::min<double>(least, value);
    most = std::max<double>(most, value);
    ++count;
    sum += value;
    squares += double{value} * value;
  }
  std::vector<double> limits;
  std::vector<double> counts;
  for (const auto& [bucket, inside] : buckets) {
    // An empty bucket stands for each gap, or the next would seem to cover it.
    if (!buckets.contains(bucket - 1)) {
      limits.push_back(bucket_limit(bucket - 1));
      counts.push_back(0);
    }
    limits.push_back(bucket_limit(bucket));
    counts.push_back(inside);
  }
  return summary_value(tag, [&](pbf_writer& out) {
    pbf_writer histogram(out, 5);
    protozero::pbf_tag_type field = 1;
    for (const double number : {least, most, count, sum, squares})
      histogram.add_double(field++, number);
    histogram.add_packed_double(6, limits.begin(), limits.end());
    histogram.add_packed_double(7, counts.begin(), counts.end());
  });
}

std::string summary::text(std::string_view tag, std::string_view value) {
  return summary_value(tag, [&](pbf_writer& out) {
    pbf_writer tensor(out, 8);
    tensor.add_enum(1, 7);  // DT_STRING
    tensor.add_bytes(8, value.data(), value.size());
  });
}

std::string summary::activations(const std::string& layer, std::span<const float> values) {
  // A sample keeps the cost of a wide layer's summary far below that of a step.
  constexpr std::size_t most_sampled = 8192;
  std::vector<float> sample;
  for (std::size_t i = 0; i < values.size(); i += (values.size() / most_sampled) | 1U)
    sample.push_back(values[i]);
  const auto zeros = static_cast<double>(std::ranges::count(values, 0.0F));
  return scalar(layer + "/fraction_of_zero_values", zeros / static_cast<double>(values.size())) +
         histogram(layer + "/activation", sample);
}

EventWriter::EventWriter(Files& files, const std::string& folder, double time)
    : file_(files.create(
          fmt::format("{}/events.out.tfevents.{:.6f}.troupe-{}", folder, time, files.unique_word()),
          Files::Access::usual)),
      pending_(
          event_record(time, 0, [](pbf_writer& event) { event.add_string(3, "brain.Event:2"); })) {}

void EventWriter::restart(double time, std::uint64_t step) {
  pending_ +=
      event_record(time, step, [](pbf_writer& event) { pbf_writer(event, 7).add_enum(1, 1); });
}

void EventWriter::add(double time, std::uint64_t step, std::string_view summary) {
  pending_ += event_record(
      time, step, [&](pbf_writer& event) { event.add_message(5, summary.data(), summary.size()); });
}

void EventWriter::flush() {
  if (!pending_.empty()) file_->append(std::exchange(pending_, ""));
}

}  // namespace troupe
