#pragma once

#include <kj/async-io.h>

#include "actors/net/credentials.hpp"
#include "schema/address.hpp"

namespace troupe {

/// Who a task is, to those it meets.
struct Identity {
  TaskId task;
  std::uint64_t job_fingerprint;
  Credentials credentials;
  std::string model_dir;
};

/// What two ends have agreed on.
struct Agreement {
  Address dialer;
  Address listener;
  bool tls = false;
  std::string refusal;  ///< For the dialer: why the listener is not of this job.
};

// Neither end acts on anything from the other before it has proved that it holds the credentials.
// Both promises fail if the peer hangs up or is a stranger; they have no deadline of their own.
kj::Promise<Agreement> greet(kj::AsyncIoStream& stream, const Identity& identity,
                             const Agreement& wish);
kj::Promise<Agreement> answer_greeting(kj::AsyncIoStream& stream, const Identity& identity,
                                       bool wants_tls);

}  // namespace troupe
