#pragma once

#include <fmt/core.h>

#include <functional>
#include <stdexcept>
#include <string_view>

namespace troupe {

/// Something that the user gave is wrong: the job file, a flag or a data file. Exit code 2.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Any other lasting failure. Exit code 1.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

inline int exit_code_for(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
}

/// Takes one line for the user. Any thread may call it.
using Log = std::function<void(std::string_view)>;

}  // namespace troupe
