// How real processes start, meet and end.
#include <arpa/inet.h>
#include <sys/stat.h>

#include <csignal>

#include "actors/chief/job_status.hpp"
#include "tests/apps/local_cluster.hpp"
#include "tests/support/counting.hpp"

namespace troupe::test {
namespace {

/// A connection to one of the test's own tasks.
class Stranger {
 public:
  Stranger(const std::string& address, std::string_view bytes)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in place{
        AF_INET, htons(std::stoi(address.substr(address.find(':') + 1))), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0);
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  Stranger(const Stranger&) = delete;
  Stranger& operator=(const Stranger&) = delete;
  ~Stranger() { close(socket_); }

  /// All that comes until the task hangs up.
  std::string answer() const {
    shutdown(socket_, SHUT_WR);
    std::string text(1 << 16, ' ');
    text.resize(std::max<ssize_t>(recv(socket_, text.data(), text.size(), MSG_WAITALL), 0));
    return text;
  }

 private:
  int socket_;
};

struct Counting {
  Folder folder;
  Job job = folder.job(counting_job(folder, 1000));
  const Words endless{"--set=train.epochs=1000000", "--set=checkpoint={every_steps: 50, keep: 0}"};
};

}  // namespace

TEST_CASE_FIXTURE(Counting, "six processes with TF_CONFIG train, evaluate and all exit 0 unaided") {
  for (const char* transport : {"auto", "tcp", "tls"}) {
    disk().remove(job.model_dir);
    const std::string eval = "data.eval=" + folder / "rows.csv";
    LocalCluster tasks(folder, {3, 2, true}, {"--set", eval, "--transport", transport});
    tasks.start_all();
    tasks.check_all_exit(0);
    CHECK(counts_are(variables_of(job), 2, 126));
    CHECK_HAS(tasks[(TaskId{Role::evaluator, 0})].log(), "evaluation at step 126");

    for (const TaskId& late : {worker, ps, chief}) CHECK(tasks.start(late).wait() == 0);
  }
  struct stat credentials {};
  REQUIRE(stat((folder / "model/credentials.pem").c_str(), &credentials) == 0);
  CHECK((credentials.st_mode & 0777U) == 0600);
}

TEST_CASE("Kubeflow's dynamic workers join and leave a running job") {
  const Folder folder;
  const Job job = folder.job(counting_job(folder, 16'000));
  const std::array<ReservedPort, 4> ports;
  const auto config = [&](const std::string& type, int index) {
    const std::string own = fmt::format(R"("{}": "{}")", index, ports.at(index).address());
    return Words{fmt::format(
        R"(TF_CONFIG={{"cluster": {{"worker": {{{}}}, "ps": ["{}"]}}, "task": {{"type": "{}", "index": {}}}}})",
        type == "ps" ? "" : own, ports[3].address(), type, index)};
  };
  const Words command =
      troupe_command({"node", folder / "job.yaml", "--devices=cpu",
                      "--set=train.task_timeout_secs=1", "--set=checkpoint.every_steps=10"});
  Child server(command, config("ps", 0));
  Child first(command, config("worker", 0));
  first.await("training in async mode on 1 trainer");
  Child second(command, config("worker", 1));
  Child third(command, config("worker", 2));
  first.await("worker 2 has joined");
  third.signal(SIGTERM);
  CHECK(third.wait() == 128 + SIGTERM);
  for (Child* task : {&server, &first, &second}) CHECK(task->wait() == 0);
  CHECK(counts_are(variables_of(job), 2, 2000));
  CHECK(JobStatus::read(disk(), job.model_dir).value().workers.at(1).batches > 0);
}

TEST_CASE_FIXTURE(Counting, "a task that waits says for whom, where and why, and gives up") {
  LocalCluster tasks(folder, {1, 1}, {"--startup-timeout=1"});
  CHECK(tasks.start(ps).wait() == 1);
  CHECK_HAS(tasks[ps].log(),
            "waiting for chief at " + tasks.cluster.address(chief) + ": Connection refused");
  CHECK(tasks.start(chief).wait() == 1);
  CHECK_HAS(tasks[chief].log(),
            "waiting for ps 0 at " + tasks.cluster.address(ps) + ": Connection refused");
}

TEST_CASE_FIXTURE(Counting,
                  "a task with another model_dir or another job file is refused by name") {
  for (const auto& [flag, complaint] :
       {std::pair("--model-dir=" + folder / "other", "do not share a model_dir"),
        {"--set=seed=2", "a different job file"}}) {
    LocalCluster tasks(folder, {1, 1});
    tasks.start(chief).await("waiting for");
    tasks.start(ps, {flag});
    tasks.check_all_exit(2);
    CHECK_HAS(tasks[ps].log(), complaint);
    CHECK_HAS(tasks[chief].log(), complaint);
  }
}

TEST_CASE_FIXTURE(Counting, "a second job on one model_dir is refused") {
  LocalCluster first(folder, {1, 1});
  first.start(chief).await("waiting for");
  const Run second = run(job);
  CHECK(second.exit_code == 2);
  CHECK_HAS(second.log, "is in use by another job");
  first.start_all();
  first.check_all_exit(0);
}

TEST_CASE_FIXTURE(Counting, "strangers that are silent or talk nonsense disturb nothing") {
  LocalCluster tasks(folder, {2, 1});
  tasks.start(chief).await("waiting for");
  Random random(1);
  std::list<Stranger> strangers;
  const std::string greeting = std::string("troupe\r\n\1") + std::string(300, '\0');
  for (int i = 0; i < 600; ++i)
    strangers.emplace_back(tasks.cluster.address(chief),
                           i % 2 == 0 ? "" : mutate(greeting, random));
  tasks.start_all();
  tasks.check_all_exit(0);
  CHECK(counts_are(variables_of(job), 2, 126));
}

TEST_CASE_FIXTURE(Counting, "SIGTERM saves every step, and the status and metrics show the run") {
  for (const char* how : {"--processes", "--json"}) {
    disk().remove(job.model_dir);
    const ReservedPort port;
    Child troupe(troupe_command({"train", folder / "job.yaml", "--workers=2", how, endless[0],
                                 endless[1], "--metrics-port", port.address()}));
    await_path(folder / "model/checkpoint-100");
    const auto get = [&](const std::string& path) {
      return Stranger(port.address(), "GET " + path + " HTTP/1.1\r\n\r\n").answer();
    };
    CHECK_HAS(get("/healthz"), "200 OK");
    CHECK_HAS(get("/metrics"), "\ntroupe_ps_load{task=\"ps 0\"} ");
    troupe.signal(SIGTERM);
    CHECK(troupe.wait() == 128 + SIGTERM);
    const auto step = JobStatus::read(disk(), job.model_dir).value().step;
    CHECK(variables_of(job).at("logits/bias") == std::vector{static_cast<float>(step)});
    CHECK_HAS(output_of(troupe_command({"status", folder / "job.yaml"})),
              fmt::format("interrupted\nstep {}", step));
  }
}

TEST_CASE_FIXTURE(Counting,
                  "`train --processes` restarts a task within its budget, and leaves no orphans") {
  Child troupe(troupe_command(
      {"train", folder / "job.yaml", "--processes", "--max-restarts=1", endless[0]}));
  for (int life = 0; life < 2; ++life) {
    const std::string line = troupe.await("started ps 0");
    kill(std::stoi(line.substr(line.rfind(' '))), SIGKILL);
  }
  // The log ends only once no process holds it open.
  CHECK(troupe.wait() == 1);
  CHECK_HAS(troupe.log(), "all restarts are used up");

  Child doomed(troupe_command({"train", folder / "job.yaml", "--processes", endless[0]}));
  doomed.await("training in");
  doomed.signal(SIGKILL);
  CHECK(doomed.wait() == 128 + SIGKILL);
}

}  // namespace troupe::test
