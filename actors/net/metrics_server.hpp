#pragma once

#include <functional>

#include "actors/chief/job_status.hpp"
#include "actors/net/loop.hpp"

namespace troupe {

/// In Prometheus's text format.
std::string prometheus_text(const JobStatus& status);

/// Serves /metrics and /healthz for as long as the loop runs, which should be one of its own.
/// Throws if it cannot listen. `metrics` is called on the loop's thread.
void serve_metrics(Loop& loop, const std::string& address, std::function<std::string()> metrics);

}  // namespace troupe
