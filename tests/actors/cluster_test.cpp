// The addresses here are only parsed.
#include "actors/cluster/cluster.hpp"

#include <set>

#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

using Settings = std::map<std::string, std::string>;

TaskConfig read(const Settings& environment, const TaskFlags& flags = {}) {
  return read_task_config(flags, [&](const char* name) {
    return environment.contains(name) ? std::optional(environment.at(name)) : std::nullopt;
  });
}

TaskConfig read(const std::string& cluster, const std::string& type, const std::string& index) {
  return read({{"TF_CONFIG", fmt::format(R"({{"cluster": {{{}}}, "environment": "cloud",
    "task": {{"type": "{}", "index": {}, "trial": "1"}}}})",
                                         cluster, type, index)}});
}

/// The task, its chief, and the numbers of trainers and ps.
std::string summary(const TaskConfig& config) {
  const Cluster& cluster = config.cluster;
  return fmt::format("{}; {}; {}; {}", cluster.locate(config.task), cluster.name(cluster.chief()),
                     cluster.trainers().size(), cluster.tasks(Role::ps).size());
}

const std::string rest = R"("worker": ["w0:2222", "w1:2222"], "ps": ["p0:2222"])";
const std::string usual = R"("chief": ["c:2222"], )" + rest;

}  // namespace

TEST_CASE("TF_CONFIG is read in each of its forms") {
  CHECK(summary(read(usual, "worker", "1")) == "worker 1 at w1:2222; chief; 3; 1");
  CHECK(summary(read(usual, "ps", R"("0")")) == "ps 0 at p0:2222; chief; 3; 1");
  CHECK(summary(read(R"("master": ["m:1"], )" + rest, "master", "0")) ==
        "chief at m:1; chief; 3; 1");
  CHECK(summary(read(usual, "evaluator", "0")) == "evaluator 0; chief; 3; 1");
  CHECK(summary(read(usual + R"(, "evaluator": ["e:1"])", "worker", "0")) ==
        "worker 0 at w0:2222; chief; 3; 1");
  CHECK(summary(read(rest, "worker", "1")) == "worker 1 at w1:2222; worker 0; 2; 1");
  CHECK(summary(read(R"("chief": ["c:1"], "worker": {"5": "[::1]:2"})", "worker", "5")) ==
        "worker 5 at [::1]:2; chief; 2; 0");
  CHECK(summary(read("", "worker", "0")) == "worker 0; worker 0; 1; 0");
  CHECK(summary(read({})) == "worker 0; worker 0; 1; 0");
  CHECK(read({{"TF_CONFIG", R"({"model_dir": "/runs/a"})"}}).model_dir == "/runs/a");
}

TEST_CASE("Kubeflow's dynamic form and Vertex AI's CLUSTER_SPEC are read") {
  const TaskConfig worker =
      read(R"("worker": {"3": "w3:1"}, "ps": ["p0:1", "p1:1"])", "worker", "3");
  CHECK(summary(worker) == "worker 3 at w3:1; worker 0; 1; 2");
  CHECK(worker.cluster.is_partial);
  CHECK(summary(read(R"("worker": {}, "ps": ["p1:1"])", "ps", "1")) ==
        "ps 1 at p1:1; worker 0; 0; 1");
  CHECK(
      summary(read({{"CLUSTER_SPEC", R"({"cluster": {"workerpool0": ["a:1"], "workerpool1": ["b:1"],
    "workerpool2": ["c:1"]}, "task": {"type": "workerpool2", "index": 0}})"}})) ==
      "ps 0 at c:1; chief; 2; 1");
}

TEST_CASE("flags win over the environment") {
  const Folder folder;
  const std::string file = folder.write("cluster.json", "{\"cluster\": {" + usual + "}}");
  CHECK(summary(read({{"TF_CONFIG", "{}"}}, {file, "worker", 1})) ==
        "worker 1 at w1:2222; chief; 3; 1");
}

TEST_CASE("a wrong TF_CONFIG is refused with its fault") {
  CHECK_HAS(error_of([] { read({{"TF_CONFIG", ""}}); }), "not valid JSON");
  CHECK_HAS(error_of([] { read(usual, "worker", "2"); }), "none with that index");
  CHECK_HAS(error_of([] { read(usual, "worker", "-1"); }), "a whole number from 0");
  CHECK_HAS(error_of([] { read(usual, "wroker", "0"); }), "unknown role");
  CHECK_HAS(error_of([] { read(usual + R"(, "master": ["m:1"])", "ps", "0"); }),
            "more than one chief");
  CHECK_HAS(error_of([] { read(R"("chief": ["c"])", "chief", "0"); }), "host:port");
  CHECK_HAS(error_of([] { read(R"("chief": ["c:1"], "ps": ["c:1"])", "ps", "0"); }), "two tasks");
  CHECK_HAS(error_of([] { read(R"("chief": ["c:1"], "ps": null)", "chief", "0"); }),
            "neither a list");
  CHECK_HAS(error_of([] { read("", "ps", "0"); }), "has no `cluster`");
}

TEST_CASE("the tasks of a Slurm step agree on one cluster, and each has its own role in it") {
  std::set<std::string> clusters;
  std::set<std::string> tasks;
  for (const auto& [node, place] : {std::pair(0, 0), {0, 1}, {1, 0}, {1, 1}, {2, 0}, {3, 0}}) {
    const TaskConfig config = read({{"SLURM_STEP_NODELIST", "n[09-10,12],big"},
                                    {"SLURM_STEP_TASKS_PER_NODE", "2(x2),1(x2)"},
                                    {"SLURM_JOB_ID", "96"},
                                    {"SLURM_STEP_ID", "0"},
                                    {"SLURM_NODEID", std::to_string(node)},
                                    {"SLURM_LOCALID", std::to_string(place)}},
                                   {.slurm_ps = 2, .slurm_evaluator = true});
    clusters.insert(config.cluster.to_json());
    tasks.insert(config.cluster.name(config.task));
  }
  CHECK(tasks.size() == 6);
  CHECK(clusters == std::set<std::string>{
                        R"({"chief":["n09:20000"],"evaluator":["big:20000"],)"
                        R"("ps":["n10:20000","n12:20000"],"worker":["n09:20001","n10:20001"]})"});
}

}  // namespace troupe::test
