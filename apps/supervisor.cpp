#include "apps/supervisor.hpp"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <filesystem>

#include "model/names.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// After a task has failed for good, the others get this long to hear of it.
constexpr auto failure_patience = 3s;

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

class Supervisor {
 public:
  Supervisor(Cluster cluster,
             const std::function<std::vector<std::string>(const TaskId&)>& arguments,
             std::size_t most_restarts, const Log& log)
      : cluster_(std::move(cluster)),
        arguments_(arguments),
        restarts_left_(most_restarts),
        log_(log) {
    for (auto& entry : cluster_.addresses) entry.second = ports_.emplace_back().address();
    sigemptyset(&awaited_);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT}) sigaddset(&awaited_, signal);
    (void)std::signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &awaited_, &old_mask_);
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  ~Supervisor() {
    signal_all(SIGKILL);
    for (const auto& child : children_) waitpid(child.first, nullptr, 0);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

  int run() {
    for (const auto& entry : cluster_.addresses) start(entry.first);
    while (!children_.empty() && Clock::now() < deadline_) {
      const timespec pause{0, 100'000'000};
      const int signal = sigtimedwait(&awaited_, nullptr, &pause);
      if (signal == SIGINT && interruption_ != 0) break;
      if (signal == SIGINT || signal == SIGTERM) stop(128 + signal);
      reap();
    }
    return failure_ != 0 ? failure_ : chief_finished_ ? 0 : interruption_;
  }

 private:
  void start(const TaskId& task) {
    std::vector<std::string> arguments = arguments_(task);
    arguments.insert(arguments.begin(), program_);
    std::vector<std::string> environment{
        fmt::format(R"(TF_CONFIG={{"cluster":{},"task":{{"type":{},"index":{}}}}})",
                    cluster_.to_json(), json_string(cluster_.role_name(task.role)), task.index)};
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (!std::string_view(*entry).starts_with("TF_CONFIG=")) environment.emplace_back(*entry);
    }
    const auto argument_pointers = pointers_to(arguments);
    const auto environment_pointers = pointers_to(environment);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0)
      throw Failure("cannot start {}: {}", cluster_.name(task),
                    std::generic_category().message(errno));
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
      if (getppid() == parent)
        execve(program_.c_str(), argument_pointers.data(), environment_pointers.data());
      _exit(1);
    }
    children_[child] = task;
    log_(fmt::format("started {} as process {}", cluster_.locate(task), child));
  }

  void signal_all(int signal) const {
    for (const auto& child : children_) kill(child.first, signal);
  }

  void stop(int exit_code) {
    interruption_ = exit_code;
    signal_all(SIGTERM);
  }

  void reap() {
    for (const auto& [child, task] : std::map(children_)) {
      int status = 0;
      if (waitpid(child, &status, WNOHANG) != child) continue;
      children_.erase(child);
      on_exit(task, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    }
  }

  void on_exit(const TaskId& task, int exit_code) {
    chief_finished_ |= task == cluster_.chief() && exit_code == 0;
    if (exit_code > 0 && exit_code < 128) {
      if (failure_ == 0) failure_ = exit_code;
      // Training never depends on an evaluator.
      if (task.role != Role::evaluator)
        deadline_ = std::min(deadline_, Clock::now() + failure_patience);
    }
    if (exit_code < 128 || interruption_ != 0 || chief_finished_ ||
        deadline_ != Clock::time_point::max())
      return;
    const std::string death =
        fmt::format("{} has died ({})", cluster_.name(task), strsignal(exit_code - 128));
    if (restarts_left_ == 0) {
      log_(fmt::format("error: {}, and all restarts are used up; see --max-restarts", death));
      failure_ = 1;
      return stop(1);
    }
    log_(fmt::format("{}; {} more restart(s) are left after this one", death, --restarts_left_));
    start(task);
  }

  Cluster cluster_;
  const std::function<std::vector<std::string>(const TaskId&)>& arguments_;
  std::size_t restarts_left_;
  const Log& log_;
  std::string program_ = std::filesystem::read_symlink("/proc/self/exe");
  std::deque<ReservedPort> ports_;
  sigset_t awaited_{};
  sigset_t old_mask_{};
  std::map<pid_t, TaskId> children_;
  Clock::time_point deadline_ = Clock::time_point::max();
  bool chief_finished_ = false;
  int failure_ = 0;
  int interruption_ = 0;
};

}  // namespace

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int yes = 1;
  // Reuse is allowed only after binding, or two reservations could be given one port.
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
      setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0) {
    const int error = errno;
    close(socket_);
    throw Failure("cannot find a free port on loopback: {}",
                  std::generic_category().message(error));
  }
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { close(socket_); }

int supervise(Cluster cluster,
              const std::function<std::vector<std::string>(const TaskId&)>& arguments,
              std::size_t most_restarts, const Log& log) {
  return Supervisor(std::move(cluster), arguments, most_restarts, log).run();
}

}  // namespace troupe
