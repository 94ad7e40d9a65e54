#include <algorithm>
#include <sstream>

#include "actors/cluster/cluster.hpp"
#include "model/error.hpp"

namespace troupe {
namespace {

/// Splits at the commas outside brackets.
std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> items(1);
  bool inside = false;
  for (const char c : list) {
    inside = c == '[' || (inside && c != ']');
    c == ',' && !inside ? void(items.emplace_back()) : items.back().push_back(c);
  }
  return items;
}

/// "rack[1-2]-n[08-10,12]" and the like.
void expand_hosts(const std::string& pattern, std::vector<std::string>& hosts) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']', open);
  if (close == std::string::npos) return hosts.push_back(pattern);
  for (const std::string& range : split_list(pattern.substr(open + 1, close - open - 1))) {
    const std::string first = range.substr(0, range.find('-'));
    const unsigned long last = std::stoul(range.substr(range.find('-') + 1));
    for (unsigned long number = std::stoul(first); number <= last; ++number) {
      if (hosts.size() > 1'000'000) throw std::out_of_range("hosts");
      expand_hosts(fmt::format("{}{:0{}}{}", pattern.substr(0, open), number, first.size(),
                               pattern.substr(close + 1)),
                   hosts);
    }
  }
}

/// "2(x3),1" is three nodes with two tasks, and one with one.
std::vector<unsigned long> expand_counts(const std::string& list) {
  std::vector<unsigned long> counts;
  for (const std::string& item : split_list(list)) {
    const std::size_t times = item.find("(x");
    counts.insert(counts.end(), times == std::string::npos ? 1 : std::stoul(item.substr(times + 2)),
                  std::stoul(item));
  }
  return counts;
}

TaskConfig lay_out(const TaskFlags& flags, const Environment& environment) {
  const auto value = [&](const char* name) { return environment(name).value_or(""); };
  std::vector<std::string> hosts;
  for (const auto& pattern : split_list(value("SLURM_STEP_NODELIST"))) expand_hosts(pattern, hosts);
  const auto counts = expand_counts(value("SLURM_STEP_TASKS_PER_NODE"));
  if (counts.size() != hosts.size()) throw std::out_of_range("counts");

  // Tasks are numbered by node and place on it, which holds under any --distribution. Jobs that
  // share a node get different ports.
  const unsigned long first_port =
      20000 +
      (std::stoul(value("SLURM_JOB_ID")) * 7 + std::stoul(value("SLURM_STEP_ID"))) % 96 * 128;
  std::vector<std::string> addresses;
  std::size_t own = 0;
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    if (node == std::stoul(value("SLURM_NODEID")))
      own = addresses.size() + std::stoul(value("SLURM_LOCALID"));
    for (unsigned long place = 0; place < counts[node]; ++place)
      addresses.push_back(fmt::format("{}:{}", hosts[node], first_port + place));
  }

  const std::size_t evaluators = flags.slurm_evaluator ? 1 : 0;
  const std::size_t ps = flags.slurm_ps.value_or(addresses.size() > 1 + evaluators ? 1 : 0);
  if (addresses.size() <= ps + evaluators) {
    throw InputError(
        "srun started {} tasks, which leaves no trainer beside {} ps{}; raise --ntasks",
        addresses.size(), ps, evaluators > 0 ? " and the evaluator" : "");
  }
  TaskConfig config;
  const std::size_t members = addresses.size() - evaluators;
  std::map<std::string, std::uint32_t> next_index;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    // The ps are spread evenly, so that they do not all share one node's network link.
    const bool is_ps = (i + 1) * ps / members > i * ps / members;
    const std::string role = i >= members ? "evaluator"
                             : is_ps      ? "ps"
                             : i == 0     ? "chief"
                                          : "worker";
    const TaskId task = config.cluster.add(role, next_index[role]++, addresses[i]);
    if (i == own) config.task = task;
  }
  return config;
}

}  // namespace

std::optional<TaskConfig> read_slurm_config(const TaskFlags& flags,
                                            const Environment& environment) {
  if (!environment("SLURM_STEP_NODELIST")) return std::nullopt;
  try {
    return lay_out(flags, environment);
  } catch (const std::logic_error&) {
    throw InputError(
        "Slurm's SLURM_STEP_NODELIST, SLURM_STEP_TASKS_PER_NODE, SLURM_NODEID and SLURM_LOCALID "
        "do not describe a step; start the task with srun, or give --cluster");
  }
}

}  // namespace troupe
