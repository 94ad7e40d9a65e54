#pragma once

#include "model/input/file_list.hpp"
#include "model/input/record_options.hpp"

namespace troupe {

struct Encoding;
struct Job;

/// Which files a job trains on, and how it goes through them. The chief settles it, all tasks use
/// it, and checkpoints keep it: a lane's position means something only together with it.
struct TrainingInput {
  FileList files;
  /// Stays the same for as long as the content does.
  std::string identity;
  bool in_memory = true;
  ReadOrder order = ReadOrder::spread;
  std::uint64_t strands = 1;  ///< The places in the data that each spread window takes from.
  double validation_share = 0;
  std::uint64_t estimated_rows = 0;  ///< With those that are held out.

  /// For data that the job has not trained on.
  static TrainingInput choose(const Job& job, const Encoding& encoding, FileList files);
};

/// For a job with no length.
double default_validation_share(double rows);

/// Those of the job's records, or of its arrays.
std::vector<std::string> training_patterns(const Job& job);
FileList list_training_files(const Job& job);

}  // namespace troupe
