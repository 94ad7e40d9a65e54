#pragma once

#include <sys/types.h>

#include "tests/support/support.hpp"

namespace troupe::test {

using Words = std::vector<std::string>;

/// A process that this test started. It is killed if the test ends first.
class Child {
 public:
  /// `environment` has NAME=VALUE entries beside the test's own.
  explicit Child(const Words& command, const Words& environment = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  /// Reads its log up to the next line with `text`, and returns the rest of that line.
  std::string await(const std::string& text);
  /// Returns the exit code, or 128 and the signal that ended it.
  int wait();

  const std::string& log() const { return log_; }
  std::string output() const { return folder_.read("output"); }

 private:
  bool read_more();

  Folder folder_;
  pid_t pid_ = 0;
  int errors_ = -1;
  std::string log_;
  std::size_t awaited_ = 0;
  std::optional<int> exit_code_;
};

/// The `troupe` of this build, with these arguments.
Words troupe_command(const Words& arguments);

/// Requires that it exits 0, and returns its standard output.
std::string output_of(const Words& command, const Words& environment = {});

/// Returns once there is such a file or folder.
void await_path(const std::string& path);

}  // namespace troupe::test
