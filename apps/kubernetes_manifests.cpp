#include <fmt/core.h>

#include "actors/tasks.hpp"
#include "apps/schedulers.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr int port = 2222;

/// Kubernetes would put a variable's value in place of $(NAME).
std::string literal(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '$' ? 2 : 1, c);
  return json_string(escaped);
}

std::string indented(const std::string& text, std::size_t spaces) {
  std::string result;
  for (const char c : text)
    result.append(result.empty() || result.back() == '\n' ? spaces : 0, ' ').push_back(c);
  return result;
}

/// The containers and volumes of a pod. `more` continues the command, and `environment` the
/// container.
std::string pod_lines(const Launch& launch, Role role, const std::string& container,
                      const std::string& more, const std::string& environment) {
  std::string command = literal(launch.program) + ", node";
  for (const std::string& argument : launch.arguments) command += ", " + literal(argument);
  const bool has_gpus = role <= Role::worker && launch.gpus > 0;
  return fmt::format(
      R"(containers:
  - name: {container}
    image: {image}
    workingDir: {folder}
    command: [{command}{more}]
{environment}    ports: [{{name: tfjob-port, containerPort: {port}}}]
    resources:
      requests: {{cpu: "{cpus}"}}
{gpus}    volumeMounts: [{{name: shared, mountPath: {folder}}}]
volumes:
  - {{name: shared, persistentVolumeClaim: {{claimName: {claim}}}}}
)",
      fmt::arg("container", container), fmt::arg("image", json_string(launch.image)),
      fmt::arg("folder", json_string(launch.folder)), fmt::arg("command", command),
      fmt::arg("more", more), fmt::arg("environment", environment), fmt::arg("port", port),
      fmt::arg("cpus", launch.cpus),
      fmt::arg("gpus", has_gpus
                           ? fmt::format("      limits: {{nvidia.com/gpu: \"{}\"}}\n", launch.gpus)
                           : ""),
      fmt::arg("claim", json_string(launch.volume_claim)));
}

Cluster cluster_of(const Launch& launch) {
  Cluster cluster = ClusterShape{launch.trainers, launch.ps, launch.evaluator}.make({});
  for (auto& [task, address] : cluster.addresses)
    address = fmt::format("{0}-{1}-{2}.{0}:{3}", launch.name, cluster.role_name(task.role),
                          task.index, port);
  return cluster;
}

}  // namespace

std::string kubernetes_manifests(const Launch& launch) {
  const Cluster cluster = cluster_of(launch);
  std::string text = fmt::format(R"(apiVersion: v1
kind: Service
metadata: {{name: "{0}"}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{troupe-job: "{0}"}}
  ports: [{{name: troupe, port: {1}}}]
)",
                                 launch.name, port);
  const std::string environment = fmt::format("    env: [{{name: TF_CONFIG, value: {}}}]\n",
                                              literal("{\"cluster\":" + cluster.to_json() + "}"));
  for (const Role role : {Role::chief, Role::worker, Role::ps, Role::evaluator}) {
    const std::size_t count = cluster.tasks(role).size();
    if (count == 0) continue;
    const std::string more = fmt::format(R"x(, --role, {}, --index, "$(JOB_COMPLETION_INDEX)")x",
                                         cluster.role_name(role));
    text += fmt::format(R"(---
apiVersion: batch/v1
kind: Job
metadata: {{name: {0}-{1}}}
spec:
  completionMode: Indexed
  completions: {2}
  parallelism: {2}
  backoffLimit: {3}
  podFailurePolicy:
    rules:
      - {{action: Ignore, onPodConditions: [{{type: DisruptionTarget, status: "True"}}]}}
      - {{action: FailJob, onExitCodes: {{operator: In, values: [1, 2]}}}}
  template:
    metadata:
      labels: {{troupe-job: "{0}"}}
    spec:
      subdomain: "{0}"
      restartPolicy: Never
{4})",
                        launch.name, cluster.role_name(role), count, 10 * count,
                        indented(pod_lines(launch, role, "troupe", more, environment), 6));
  }
  return text;
}

std::string tfjob_manifest(const Launch& launch) {
  const Cluster cluster = cluster_of(launch);
  std::string text = fmt::format(
      "apiVersion: kubeflow.org/v1\nkind: TFJob\nmetadata: {{name: \"{}\"}}\nspec:\n  "
      "tfReplicaSpecs:\n",
      launch.name);
  for (const auto& [role, name] : {std::pair(Role::chief, "Chief"),
                                   {Role::worker, "Worker"},
                                   {Role::ps, "PS"},
                                   {Role::evaluator, "Evaluator"}}) {
    if (cluster.tasks(role).empty()) continue;
    text += fmt::format(
        "    {}:\n      replicas: {}\n      restartPolicy: ExitCode\n      template:\n        "
        "spec:\n{}",
        name, cluster.tasks(role).size(),
        indented(pod_lines(launch, role, "tensorflow", "", ""), 10));
  }
  return text;
}

}  // namespace troupe
