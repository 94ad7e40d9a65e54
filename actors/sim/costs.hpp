#pragma once

#include <array>

#include "actors/runtime/platform.hpp"

namespace troupe {

/// A number for each kind of Effort.
struct Efforts : std::array<double, 4> {
  double& operator[](Effort kind) { return at(static_cast<std::size_t>(kind)); }
  double operator[](Effort kind) const { return at(static_cast<std::size_t>(kind)); }
};

/// What things take in a simulation. The defaults are of one core and a 10 Gbit/s network.
struct Costs {
  Efforts seconds_per{{1e-7, 1e-11, 3e-10, 2e-8}};
  double latency_seconds = 50e-6;
  double bytes_per_second = 1.25e9;   ///< In and out of each task.
  double seconds_per_message = 5e-6;  ///< Of the sender's thread, and of the receiver's.
  double seconds_per_byte = 4e-10;    ///< The same: copying and encrypting.
  double disk_seconds = 2e-3;         ///< For each piece of file work.
  /// The threads that can run at once in all tasks together; 0 if each has a machine to itself.
  int shared_cores = 0;
  /// In place of `seconds_per`, work takes the time that it really takes. Nothing then repeats.
  bool uses_stopwatch = false;

  /// Tasks that share this many cores and their memory.
  static Costs of_one_host(int cores) {
    return {.latency_seconds = 8e-6,
            .bytes_per_second = 1e12,
            .seconds_per_byte = 2e-11,
            .shared_cores = cores};
  }
};

}  // namespace troupe
