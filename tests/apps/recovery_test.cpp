// Real processes that are killed or cut off.
#include <csignal>
#include <set>

#include "tests/apps/local_cluster.hpp"
#include "tests/support/counting.hpp"

namespace troupe::test {
namespace {

/// Kills a worker, a ps, the chief and then all at once, each at a later checkpoint.
void run_with_kills(const Folder& folder, const ClusterShape& shape, Words changes) {
  changes.emplace_back("checkpoint={every_steps: 20, keep: 0}");
  LocalCluster tasks(folder, shape, as_flags(changes));
  tasks.start_all();
  std::vector<TaskId> all;
  all.reserve(tasks.cluster.addresses.size());
  for (const auto& entry : tasks.cluster.addresses) all.push_back(entry.first);
  for (int step = 0; const auto& victims : {{worker}, {ps}, {chief}, all}) {
    await_path(folder / fmt::format("model/checkpoint-{}", step += 60));
    for (const TaskId& task : victims) tasks[task].signal(SIGKILL);
    for (const TaskId& task : victims) {
      REQUIRE(tasks[task].wait() == 128 + SIGKILL);
      tasks.start(task);
    }
  }
  tasks.check_all_exit(0);
}

std::string exported(const Folder& folder, const std::string& model_dir) {
  output_of(troupe_command({"export", folder / "job.yaml", "--model-dir", folder / model_dir,
                            "--format=safetensors", "--output", folder / "export"}));
  return folder.read("export");
}

/// The job's last checkpoint lies far enough behind the last kill for the test to get there first.
const Words long_sync{"train.mode=sync", "train.replicas=2", "train.max_steps=700"};

void train_calmly(const Folder& folder, const std::string& yaml) {
  folder.write("shop.csv", shop_table(500));
  Words calm = long_sync;
  calm.push_back("model_dir=" + folder / "calm");
  train(folder.job(yaml, calm), {2, 1});
}

}  // namespace

TEST_CASE("in sync mode, kill -9 of any task leaves the export identical") {
  for (const std::string& yaml : {dense_job, embedding_job, two_task_job}) {
    INFO(yaml);
    const Folder folder;
    train_calmly(folder, yaml);
    run_with_kills(folder, {4, 2}, long_sync);
    CHECK((exported(folder, "model") == exported(folder, "calm")));
  }
}

TEST_CASE("1, 2 and 5 worker processes on 1 and 3 ps give identical exports") {
  for (const std::string& yaml : {dense_job, embedding_job, two_task_job}) {
    const Folder folder;
    folder.write("shop.csv", shop_table(500));
    folder.job(yaml);
    std::set<std::string> exports;
    for (const std::size_t workers : {1, 2, 5}) {
      for (const std::size_t servers : {1, 3}) {
        disk().remove(folder / "model");
        LocalCluster tasks(
            folder, {workers, servers},
            as_flags({long_sync[0], long_sync[1], "train.max_steps=30", "train.micro_batches=2"}));
        tasks.start_all();
        tasks.check_all_exit(0);
        exports.insert(exported(folder, "model"));
      }
    }
    CHECK(exports.size() == 1);
  }
}

TEST_CASE("in async mode, the same kills leave each row applied once per epoch") {
  const Folder folder;
  const Job job = folder.job(counting_job(folder, 6007));
  run_with_kills(folder, {3, 2}, {});
  CHECK(counts_are(variables_of(job), 2, 2 * 376));
}

TEST_CASE("a cluster in two network namespaces speaks TLS, and survives a partition that heals" *
          doctest::skip(std::system("unshare --map-root-user --net ip link add type veth") != 0)) {
  const Folder folder;
  train_calmly(folder, embedding_job);
  const Words stay{"sh", "-c", "echo made >&2; exec sleep infinity"};
  const auto within = [](const Child& holder, const Words& command) {
    Words words{"nsenter", "--user", "--net", "--preserve-credentials",
                fmt::format("--target={}", holder.pid())};
    words.insert(words.end(), command.begin(), command.end());
    return words;
  };
  Child near({"unshare", "--map-root-user", "--net", stay[0], stay[1], stay[2]});
  near.await("made");
  Child far(within(near, {"unshare", "--net", stay[0], stay[1], stay[2]}));
  far.await("made");
  const auto shell = [&](const Child& holder, const std::string& script) {
    return output_of(within(holder, {"sh", "-ec", script}));
  };
  shell(near, fmt::format("ip link add wire type veth peer name wire netns {}", far.pid()));
  for (const auto& [holder, host] : {std::pair(&near, 1), {&far, 2}})
    shell(
        *holder,
        fmt::format("ip address add 192.0.2.{}/24 dev wire; ip link set wire up; ip link set lo up",
                    host));

  Words changes = long_sync;
  changes.insert(changes.end(),
                 {"checkpoint={every_steps: 20, keep: 0}", "train.task_timeout_secs=1"});
  LocalCluster tasks(folder, {2, 2}, as_flags(changes));
  for (int port = 2222; auto& [task, address] : tasks.cluster.addresses)
    address = fmt::format("192.0.2.{}:{}", task == worker || task == ps ? 2 : 1, port++);
  for (const auto& [task, address] : tasks.cluster.addresses)
    tasks.start(task, {}, within(task == worker || task == ps ? far : near, {}));

  // With the chief stopped, the job cannot end before the link is down.
  await_path(folder / "model/checkpoint-60");
  tasks[chief].signal(SIGSTOP);
  CHECK_HAS(shell(far, "ss -ltn; ip link set wire down"), tasks.cluster.address(ps));
  tasks[chief].signal(SIGCONT);
  tasks[chief].await("lost ps 0");
  tasks[ps].await("waiting for chief");
  shell(far, "ip link set wire up");
  tasks.check_all_exit(0);
  CHECK_HAS(tasks[ps].log(), "over TLS");
  CHECK((exported(folder, "model") == exported(folder, "calm")));
}

}  // namespace troupe::test
