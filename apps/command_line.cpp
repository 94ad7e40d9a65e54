#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/positional_options.hpp>
#include <iostream>

#include "actors/runtime/actor.hpp"
#include "apps/command.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

namespace po = boost::program_options;

void print_overview() {
  std::cout
      << "Troupe trains models on parameter servers.\n\nUsage: troupe COMMAND [JOB] [FLAGS]\n\n";
  for (const Command& command : all_commands())
    std::cout << fmt::format("  {:<10}{}\n", command.name, command.summary);
  std::cout << "\n`troupe COMMAND --help` gives its flags, and `troupe describe reference` the "
               "keys of a job.\n"
               "Exit codes: 0 done, 2 a wrong job, flag or data file, 1 another lasting failure,\n"
               "128 and up worth a restart.\n";
}

po::options_description describe_flags(const Command& command) {
  po::options_description options("Flags", 100, 60);
  for (const Flag& flag : command.flags) {
    if (flag.value.empty()) {
      options.add_options()(flag.name.c_str(), flag.help.c_str());
    } else {
      const std::string help =
          flag.choices.empty() ? flag.help
                               : fmt::format("{} One of {}.", flag.help, name_list(flag.choices));
      options.add_options()(flag.name.c_str(), po::value<std::string>()->value_name(flag.value),
                            help.c_str());
    }
  }
  options.add_options()("help,h", "Shows this.");
  return options;
}

void check_flag(const Command& command, const Invocation& call, const std::string& name) {
  const auto flag = std::ranges::find(command.flags, name, &Flag::name);
  if (flag == command.flags.end()) return;
  if (!flag->may_repeat && call.flags.count(name) > 1)
    throw InputError("--{} is given twice; keep one", name);
  if (!flag->choices.empty() && std::ranges::count(flag->choices, call.text(name)) == 0) {
    throw InputError("--{} is {}, but should be one of {}", name, in_quotes(call.text(name)),
                     name_list(flag->choices));
  }
}

void parse(const Command& command, const std::vector<std::string>& arguments, Invocation& call) {
  const po::options_description options = describe_flags(command);
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  try {
    for (const po::option& given :
         po::command_line_parser(arguments).options(options).style(style).run().options) {
      const std::string value = given.value.empty() ? "" : given.value.front();
      if (given.position_key > 0)
        throw InputError("{} takes one {}, and {} is a second", command.name, command.operand,
                         in_quotes(value));
      given.position_key == 0 ? void(call.operand = value)
                              : void(call.flags.emplace(given.string_key, value));
      check_flag(command, call, given.string_key);
    }
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names{"--help"};
    for (const Flag& flag : command.flags) names.push_back("--" + flag.name);
    throw InputError("{} has no flag {}; the nearest is {}", command.name, error.get_option_name(),
                     nearest_name(error.get_option_name(), names));
  } catch (const po::error& error) {
    throw InputError("{}; see `troupe {} --help`", error.what(), command.name);
  }
}

int dispatch(const std::vector<std::string>& arguments, Invocation& call) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "--version") {
    std::cout << "troupe " << version() << '\n';
    return 0;
  }
  if (first.empty() || first == "--help" || first == "-h" || first == "help") {
    print_overview();
    return first.empty() ? 2 : 0;
  }
  const auto command = std::ranges::find(all_commands(), first, &Command::name);
  if (command == all_commands().end()) {
    std::vector<std::string> names;
    for (const Command& known : all_commands()) names.push_back(known.name);
    throw InputError("there is no command {}; the nearest is `{}`", in_quotes(first),
                     nearest_name(first, names));
  }
  parse(*command, {arguments.begin() + 1, arguments.end()}, call);
  if (!call.has("help")) return command->run(call);
  std::cout << fmt::format("Usage: troupe {} {} [FLAGS]\n\n{}\n{}\n\n", command->name,
                           command->operand, command->summary, command->details)
            << describe_flags(*command);
  return 0;
}

}  // namespace

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands{
      train_command(),    node_command(),   eval_command(),    predict_command(),
      export_command(),   plan_command(),   inspect_command(), status_command(),
      simulate_command(), launch_command(), describe_command()};
  return commands;
}

std::string version() { return TROUPE_VERSION; }

int run_command_line(const Program& program, const Setting* built_in_job,
                     const std::vector<std::string>& arguments) {
  Terminal terminal;
  Invocation call{program, terminal, built_in_job};
  try {
    const int exit_code = dispatch(arguments, call);
    if (!std::cout.flush()) throw Failure("cannot write to standard output; is the disk full?");
    return exit_code;
  } catch (const std::exception& error) {
    terminal.log("error: " + reason_of(std::current_exception()));
    return exit_code_for(error);
  }
}

}  // namespace troupe
