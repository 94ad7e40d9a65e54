#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "actors/chief/job_status.hpp"

namespace troupe {

/// Standard error: lines of log, above a progress bar if a person is watching. Thread-safe.
class Terminal {
 public:
  Terminal();

  void log(std::string_view line);
  /// Draws the bar, or into a file writes a line now and then.
  void show(const JobStatus& status);

 private:
  bool is_live_;
  std::mutex mutex_;
  std::string bar_;
  double next_line_seconds_ = 10;
};

/// "step 1200, loss 0.41, 135000 examples/s".
std::string progress_text(const JobStatus& status);

/// Rows of cells, in columns that line up.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

}  // namespace troupe
