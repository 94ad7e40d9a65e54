#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "actors/cluster/cluster.hpp"
#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using nlohmann::json;

std::optional<std::uint32_t> to_number(std::string_view digits) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

class ConfigReader {
 public:
  ConfigReader(std::string origin, const TaskFlags& flags)
      : origin_(std::move(origin)), flags_(flags) {}

  TaskConfig read(const std::string& text) {
    json config;
    try {
      config = json::parse(text);
    } catch (const json::parse_error& error) {
      fail(fmt::format("is not valid JSON at byte {}; correct it{}", error.byte,
                       text.empty() ? ", or unset it" : ""));
    }
    if (!config.is_object()) fail("should be a JSON object with `cluster` and `task`");
    if (config.contains("service") && !config["service"].is_object())
      fail("has a `service` that is no object");
    if (config.contains("model_dir")) {
      if (!config["model_dir"].is_string() || config["model_dir"].get<std::string>().empty())
        fail("has a `model_dir` that is no path");
      config_.model_dir = config["model_dir"];
    }
    read_cluster(config);
    read_task(config.value("task", json::object()));
    return config_;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    throw InputError("{} {}", origin_, problem);
  }

  std::string role_name(const std::string& given) const {
    static const std::map<std::string, std::string> vertex_pools{{"workerpool0", "chief"},
                                                                 {"workerpool1", "worker"},
                                                                 {"workerpool2", "ps"},
                                                                 {"workerpool3", "evaluator"}};
    std::string name = vertex_pools.contains(given) ? vertex_pools.at(given) : lower_case(given);
    if (is_custom(role_named(name)) && std::ranges::count(flags_.custom_roles, name) == 0) {
      std::vector<std::string> known{"chief", "master", "worker", "ps", "evaluator"};
      known.insert(known.end(), flags_.custom_roles.begin(), flags_.custom_roles.end());
      fail(fmt::format("has the unknown role {}; the roles are {}", in_quotes(given),
                       name_list(known)));
    }
    return name;
  }

  std::uint32_t read_index(const json& value, const std::string& what) const {
    const auto index = to_number(value.is_string() ? value.get<std::string>() : value.dump());
    if (!index)
      fail(fmt::format("has {} as {}, which should be a whole number from 0", value.dump(), what));
    return *index;
  }

  void add_task(const std::string& role, std::uint32_t index, const json& value) {
    const std::string address = value.is_string() ? value.get<std::string>() : "";
    const std::size_t colon = address.rfind(':');
    const std::uint32_t port =
        colon == std::string::npos ? 0 : to_number(address.substr(colon + 1)).value_or(0);
    if (colon == 0 || port == 0 || port > 65535) {
      fail(fmt::format("gives {} {} the address {}, which should be \"host:port\"", role, index,
                       value.dump()));
    }
    // An evaluator opens no port.
    if (role != "evaluator" && !taken_.insert(address).second)
      fail(fmt::format("gives two tasks the address {}", address));
    if (role_named(role) == Role::chief && !config_.cluster.tasks(Role::chief).empty()) {
      fail("has more than one chief or master; keep one, and make the others workers");
    }
    config_.cluster.add(role, index, address);
  }

  void read_cluster(const json& config) {
    is_sparse_ = config.contains("sparseCluster");
    const json jobs = config.value(is_sparse_ ? "sparseCluster" : "cluster", json::object());
    if (!jobs.is_object() && !jobs.is_null()) fail("has a `cluster` that is no object");
    for (const auto& [given, tasks] : jobs.items()) {
      // Kubeflow's dynamic form leaves the jobs that a task need not know empty, or null.
      if (tasks.is_null() && is_dynamic(config)) continue;
      if (!tasks.is_array() && !tasks.is_object()) {
        fail(fmt::format(
            "has a job `{}` that is neither a list of addresses nor a map from index to address",
            given));
      }
      for (const auto& [index, address] : tasks.items())
        add_task(role_name(given), read_index(index, "an index"), address);
    }
    may_be_dynamic_ = is_dynamic(config);
  }

  /// In Kubeflow's dynamic form the workers are a map that holds the task itself at most.
  bool is_dynamic(const json& config) const {
    if (is_sparse_) return true;
    const json jobs = config.value("cluster", json::object());
    return jobs.is_object() && !jobs.contains("chief") && !jobs.contains("master") &&
           jobs.contains("worker") && !jobs["worker"].is_array() && jobs["worker"].size() <= 1;
  }

  void read_task(const json& task) {
    if (!task.is_object() && !task.is_null()) fail("has a `task` that is no object");
    const bool has_type = task.contains("type") && task["type"].is_string();
    const std::string type = flags_.role ? role_name(*flags_.role)
                             : has_type  ? role_name(task["type"])
                                         : "";
    std::optional<std::uint32_t> index = flags_.index;
    if (!index && task.contains("index")) index = read_index(task["index"], "`task.index`");
    if (!index && flags_.role) index = 0;

    Cluster& cluster = config_.cluster;
    const Role role = role_named(type.empty() ? "worker" : type);
    config_.task = {role, index.value_or(0)};
    if (role == Role::evaluator && (may_be_dynamic_ || !cluster.addresses.empty() || flags_.role))
      return;
    if (cluster.addresses.empty()) {
      if (may_be_dynamic_)
        fail(
            "is Kubeflow's dynamic form, which gives a chief no address; remove the chief, and "
            "worker 0 will lead");
      if (role > Role::worker || config_.task.index != 0) {
        fail(fmt::format("has no `cluster`, so the only task is worker 0, not {} {}", type,
                         config_.task.index));
      }
      cluster.addresses[config_.task] = "";
      return;
    }
    if (type.empty() || !index)
      fail("needs `task.type` and `task.index`; or give --role and --index");
    if (may_be_dynamic_) {
      cluster.is_partial = true;
      const auto ps = cluster.tasks(Role::ps);
      if (role == Role::ps &&
          ps.size() == 1) {  // A list that holds only itself, whatever its index.
        cluster.addresses = {{config_.task, cluster.address(ps.front())}};
      }
    } else if (cluster.trainers().empty()) {
      fail("has no chief and no worker, so nobody would train");
    }
    if (!cluster.addresses.contains(config_.task)) {
      fail(
          fmt::format("is for {} {}, but its cluster has {} of that role, and none with that index",
                      type, *index, cluster.tasks(role).size()));
    }
  }

  std::string origin_;
  const TaskFlags& flags_;
  TaskConfig config_;
  std::set<std::string> taken_;
  bool is_sparse_ = false;
  bool may_be_dynamic_ = false;
};

}  // namespace

TaskConfig read_task_config(const TaskFlags& flags, const Environment& environment) {
  if (!flags.cluster_file.empty()) {
    const auto text = disk().read_all(flags.cluster_file);
    if (!text) throw InputError("--cluster: there is no file {}", flags.cluster_file);
    return ConfigReader(flags.cluster_file, flags).read(*text);
  }
  for (const char* name : {"TF_CONFIG", "CLUSTER_SPEC"}) {
    if (const auto text = environment(name)) return ConfigReader(name, flags).read(*text);
  }
  if (auto config = read_slurm_config(flags, environment)) return *config;
  if (flags.slurm_ps)
    throw InputError(
        "--ps is for a task under Slurm's srun; elsewhere give TF_CONFIG or --cluster");
  return ConfigReader("the task, with no TF_CONFIG and no --cluster,", flags).read("{}");
}

std::string Cluster::to_json() const {
  json jobs = json::object();
  for (const auto& [task, where] : addresses) jobs[role_name(task.role)].push_back(where);
  return jobs.dump();
}

}  // namespace troupe
