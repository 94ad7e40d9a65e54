#include "tests/support/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

namespace troupe::test {
namespace {

/// Only so that a hang fails with its log.
constexpr int patience_ms = 120'000;

std::optional<std::string> read_some(int descriptor) {
  pollfd wanted{descriptor, POLLIN, 0};
  if (poll(&wanted, 1, patience_ms) != 1) return std::nullopt;
  std::array<char, 4096> bytes{};
  return std::string(bytes.data(),
                     std::max<ssize_t>(read(descriptor, bytes.data(), bytes.size()), 0));
}

}  // namespace

Child::Child(const Words& command, const Words& environment) {
  Words words{"env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const std::string output = folder_.write("output", "");
  std::array<int, 2> ends{};
  REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(output.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    execvp("env", arguments.data());
    _exit(127);
  }
  close(ends[1]);
  errors_ = ends[0];
  REQUIRE(pid_ > 0);
}

Child::~Child() {
  signal(SIGKILL);
  if (!exit_code_) waitpid(pid_, nullptr, 0);
  close(errors_);
}

void Child::signal(int number) const {
  if (!exit_code_) kill(pid_, number);
}

bool Child::read_more() {
  const auto more = read_some(errors_);
  REQUIRE_MESSAGE(more.has_value(), "a process hangs after:\n", log_);
  log_ += *more;
  return !more->empty();
}

std::string Child::await(const std::string& text) {
  while (log_.find('\n', log_.find(text, awaited_)) == std::string::npos) {
    const bool is_alive = read_more();
    REQUIRE_MESSAGE(is_alive, "no \"", text, "\" in:\n", log_);
  }
  const std::size_t rest = log_.find(text, awaited_) + text.size();
  awaited_ = log_.find('\n', rest);
  return log_.substr(rest, awaited_ - rest);
}

int Child::wait() {
  if (exit_code_) return *exit_code_;
  while (read_more()) {
  }
  int status = 0;
  waitpid(pid_, &status, 0);
  CHECK_MESSAGE(log_.find("Sanitizer") == std::string::npos, log_);
  return exit_code_.emplace(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

Words troupe_command(const Words& arguments) {
  Words command{std::filesystem::read_symlink("/proc/self/exe").replace_filename("troupe")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string output_of(const Words& command, const Words& environment) {
  Child child(command, environment);
  const int exit_code = child.wait();
  REQUIRE_MESSAGE(exit_code == 0, child.log());
  return child.output();
}

void await_path(const std::string& path) {
  const auto folder = std::filesystem::path(path).parent_path();
  std::filesystem::create_directories(folder);
  const int watch = inotify_init1(IN_CLOEXEC);
  inotify_add_watch(watch, folder.c_str(), IN_CREATE | IN_MOVED_TO);
  while (!std::filesystem::exists(path) && read_some(watch)) {
  }
  close(watch);
  REQUIRE_MESSAGE(std::filesystem::exists(path), path);
}

}  // namespace troupe::test
