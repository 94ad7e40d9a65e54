#include "actors/sim/trace.hpp"

#include <fmt/core.h>

#include "kernels/random.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// About what Perfetto can open in a browser.
constexpr std::size_t most_timeline_bytes = std::size_t{256} << 20U;

}  // namespace

void Trace::mix(std::uint64_t value) { fingerprint_ = random_bits(fingerprint_, value); }

void Trace::span(const std::string& task, const std::string& thread, const char* name,
                 TimePoint start, Duration length) {
  if (keeps_timeline_)
    add(task, thread, name, start,
        fmt::format(R"("ph":"X","dur":{:.3f})", to_seconds(length) * 1e6));
}

void Trace::instant(const std::string& task, const std::string& text, TimePoint time) {
  mix(troupe::fingerprint(text));
  if (keeps_timeline_) add(task, "log", text, time, R"("ph":"i")");
}

std::size_t Trace::number_of(const char* kind, const std::string& name, std::size_t process) {
  const auto [entry, is_new] = numbers_.try_emplace({process, name}, numbers_.size() + 1);
  const std::size_t number = entry->second;
  if (is_new) {
    events_ +=
        fmt::format(R"({}{{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
                    events_.empty() ? "\n" : ",\n", kind, process == 0 ? number : process, number,
                    json_string(name));
  }
  return number;
}

void Trace::add(const std::string& task, const std::string& thread, const std::string& name,
                TimePoint time, const std::string& rest) {
  if (events_.size() >= most_timeline_bytes) return;
  const std::size_t process = number_of("process", task, 0);
  const std::size_t track = number_of("thread", thread, process);
  events_ +=
      fmt::format(",\n{{\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{:.3f},{}}}", json_string(name),
                  process, track, to_seconds(time.time_since_epoch()) * 1e6, rest);
}

}  // namespace troupe
