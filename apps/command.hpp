#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/terminal.hpp"
#include "model/error.hpp"
#include "model/job/job.hpp"

namespace troupe {

class Program;

struct Flag {
  std::string name;
  std::string value;  ///< Its placeholder in the help; empty for a switch.
  std::string help;
  std::vector<std::string> choices;
  bool may_repeat = false;
};

/// One run of a command.
struct Invocation {
  const Program& program;
  Terminal& terminal;
  const Setting* built_in_job = nullptr;  ///< Stands in for a JOB that is left out.
  std::string operand;
  std::multimap<std::string, std::string> flags;

  bool has(const std::string& flag) const { return flags.contains(flag); }
  std::string text(const std::string& flag, const std::string& fallback = "") const;
  /// The values of a flag that may be repeated, in order.
  std::vector<std::string> all(const std::string& flag) const;
  std::string require(const std::string& flag) const;
  /// These throw an InputError for a value that is no number within the bounds.
  double number(const std::string& flag, double fallback, double least, double most) const;
  std::size_t count(const std::string& flag, std::size_t fallback, std::size_t least,
                    std::size_t most) const;

  /// The job with --set and --model-dir applied. `model_dir` is the environment's, if it gives one.
  Job job(const std::string& model_dir = "") const;
  /// The arguments that give another process the same job.
  std::vector<std::string> job_arguments() const;
  Log log() const;
};

/// The help, the man page and the shell completion are all made from these.
struct Command {
  std::string name;
  std::string operand;
  std::string summary;
  std::string details;
  std::vector<Flag> flags;
  int (*run)(const Invocation&);
};

const std::vector<Command>& all_commands();
std::string version();

/// Returns the exit code, having written any error to the terminal.
int run_command_line(const Program& program, const Setting* built_in_job,
                     const std::vector<std::string>& arguments);

/// Puts the flags that every command with a JOB takes before its own.
std::vector<Flag> with_job_flags(std::vector<Flag> own);

Command train_command();
Command node_command();
Command eval_command();
Command predict_command();
Command export_command();
Command plan_command();
Command inspect_command();
Command status_command();
Command simulate_command();
Command launch_command();
Command describe_command();

}  // namespace troupe
