#include "apps/job_inputs.hpp"

#include <filesystem>

#include "model/checkpoint/checkpoint.hpp"
#include "model/error.hpp"
#include "model/input/byte_reader.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

/// None for files that are gone: an export does not need the data.
Paths matches_of(const std::string& pattern) {
  try {
    return expand_patterns({pattern});
  } catch (const InputError&) {
    return {};
  }
}

/// A TensorFlow checkpoint is several files, and is named by their prefix or by its index.
Paths tensorflow_files(const fs::path& source) {
  const std::string prefix = source.extension() == ".index" ? source.stem() : source.filename();
  Paths files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::absolute(source).parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (name == prefix + ".index" || name == prefix + ".meta" ||
        name.starts_with(prefix + ".data-")) {
      files.push_back(entry.path());
    }
  }
  return files;
}

/// Files, and folders that count with all that is in them.
Paths inputs_of(const Job& job, const std::string& job_file) {
  Paths inputs{job_file};
  const auto add = [&](const Paths& more) {
    inputs.insert(inputs.end(), more.begin(), more.end());
  };
  for (const std::string& pattern : job.input_paths) add(matches_of(pattern));
  if (job.warm_start) add(tensorflow_files(job.warm_start->from));

  // The rest of model_dir is a natural place for an export.
  const CheckpointStore checkpoints(disk(), job.model_dir);
  for (const std::uint64_t step : checkpoints.steps()) inputs.push_back(checkpoints.folder(step));
  for (const char* name :
       {"chief.lock", "credentials.pem", "encoding.cache", "eval", "files.json", "status.json"}) {
    inputs.push_back(job.model_dir + "/" + name);
  }
  return inputs;
}

/// The name under which `input`, a file or a folder, holds the same file as `path`.
std::optional<std::string> find_same_file(const std::string& input, const std::string& path) {
  std::error_code ignored;
  if (fs::equivalent(input, path, ignored)) return input;
  constexpr auto options = fs::directory_options::skip_permission_denied;
  for (const auto& entry : fs::recursive_directory_iterator(input, options, ignored)) {
    if (fs::equivalent(entry.path(), path, ignored)) return entry.path();
  }
  return std::nullopt;
}

}  // namespace

void require_not_an_input(const std::string& flag, const std::string& path, const Job& job,
                          const std::string& job_file) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return;
  for (const std::string& input : inputs_of(job, job_file)) {
    const auto same = find_same_file(input, path);
    if (!same) continue;
    throw InputError("{} {} would overwrite {}, which the job needs; give another path", flag, path,
                     *same);
  }
}

}  // namespace troupe
