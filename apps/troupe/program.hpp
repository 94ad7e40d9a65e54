#pragma once

#include "actors/custom/extensions.hpp"
#include "model/job/job.hpp"
#include "model/job/registry.hpp"

namespace troupe {

class JobBuilder;

struct Result {
  int exit_code = 0;  ///< For `main` to return. The rest holds only if it is 0.
  std::uint64_t global_step = 0;
  std::uint64_t examples = 0;
  double examples_per_sec = 0;
  std::map<std::string, double> eval;  ///< Of the first eval set.
  std::map<std::string, std::map<std::string, double>> eval_sets;
};

/// Troupe with a program's own additions.
class Program {
 public:
  /// Layers, losses, optimizers, data sources and metrics, by the `type` that a job gives.
  Registry registry = Registry::built_in();
  Extensions extensions;

  /// Each is made from copies of `arguments` whenever its task starts.
  template <class MyHook, class... Arguments>
  void add_hook(Arguments... arguments) {
    extensions.hooks.emplace_back([=] { return std::make_unique<MyHook>(arguments...); });
  }
  /// `role` is lower case.
  template <class MyActor, class... Arguments>
  void add_actor(const std::string& role, Arguments... arguments) {
    extensions.actors[role] = [=] { return std::make_unique<MyActor>(arguments...); };
  }

  /// The whole command line. Returns the exit code.
  int main(int argc, const char* const* argv) const;
  /// The same, with a job for the commands that are given none.
  int main(int argc, const char* const* argv, const JobBuilder& job) const;

  /// Plays the role that TF_CONFIG gives this process, until the job ends; with no cluster, all
  /// roles. A fault in the job throws an InputError. One that comes later is logged, and in
  /// `exit_code`.
  Result train_and_evaluate(const JobBuilder& job) const;

  /// Throws an InputError that names the first fault.
  Job check(const JobBuilder& job) const;

 private:
  Program with_inputs_of(const JobBuilder& job) const;
};

inline Result train_and_evaluate(const JobBuilder& job) {
  return Program().train_and_evaluate(job);
}

}  // namespace troupe
