#pragma once

#include <map>
#include <string>

#include "actors/runtime/platform.hpp"

namespace troupe {

/// What happened in a simulation: always as a fingerprint, and if wanted as a timeline.
class Trace {
 public:
  explicit Trace(bool keeps_timeline) : keeps_timeline_(keeps_timeline) {}

  void mix(std::uint64_t value);
  void span(const std::string& task, const std::string& thread, const char* name, TimePoint start,
            Duration length);
  void instant(const std::string& task, const std::string& text, TimePoint time);

  std::uint64_t fingerprint() const { return fingerprint_; }
  /// In the JSON trace format that Perfetto opens.
  std::string timeline() const { return "{\"traceEvents\":[" + events_ + "\n]}\n"; }

 private:
  void add(const std::string& task, const std::string& thread, const std::string& name,
           TimePoint time, const std::string& rest);
  std::size_t number_of(const char* kind, const std::string& name, std::size_t process);

  bool keeps_timeline_;
  std::uint64_t fingerprint_ = 0;
  std::string events_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> numbers_;
};

}  // namespace troupe
