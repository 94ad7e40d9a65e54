#include "apps/signals.hpp"

#include <semaphore.h>

#include <atomic>

namespace troupe {
namespace {

// A signal handler can reach nothing but globals.
sem_t arrival;
std::atomic<int> received{0};

void note_signal(int signal) {
  received = signal;
  sem_post(&arrival);
}

}  // namespace

StopSignals::StopSignals(std::function<void(int)> on_stop) {
  received = 0;
  sem_init(&arrival, 0, 0);
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &old_terminate_);
  action.sa_flags |= static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, &old_interrupt_);
  // A limit on file sizes then shows as a full disk does.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  thread_ = std::thread([stop = std::move(on_stop)] {
    while (sem_wait(&arrival) != 0) {
    }
    if (received != 0) stop(128 + received);
  });
}

StopSignals::~StopSignals() {
  sigaction(SIGTERM, &old_terminate_, nullptr);
  sigaction(SIGINT, &old_interrupt_, nullptr);
  sem_post(&arrival);
  thread_.join();
}

}  // namespace troupe
