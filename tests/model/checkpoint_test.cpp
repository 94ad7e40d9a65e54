#include "model/checkpoint/snapshot.hpp"
#include "model/files/checksum.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

struct Trained {
  Trained() {
    folder.write("shop.csv", shop_table(200));
    train(job, {1, 2});
  }

  Job with(std::vector<std::string> changes) const {
    changes.insert(changes.begin(), {"train.max_steps=20", "checkpoint.every_steps=10"});
    return folder.job(embedding_job, changes);
  }

  Folder folder;
  Job job = with({});
  CheckpointStore store{disk(), job.model_dir};
};

}  // namespace

TEST_CASE("a sync job that is resumed on other clusters ends as an unbroken one") {
  for (const std::string& yaml : {dense_job, embedding_job}) {
    const Folder folder;
    folder.write("shop.csv", shop_table(200));
    const auto until = [&](int step, const std::string& model_dir) {
      return folder.job(yaml, {"train.mode=sync", fmt::format("train.max_steps={}", step),
                               "model_dir=" + (folder / model_dir)});
    };
    train(until(7, "broken"), {3, 2});
    train(until(19, "broken"), {1, 3});
    CHECK(train(until(30, "broken"), {4, 0}) == train(until(30, "whole"), {3, 1}));
  }
}

TEST_CASE_FIXTURE(Trained, "a job that no longer fits its checkpoint names the difference") {
  for (const auto& [change, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"model.hidden_units=[8]", "dense 8"},
           {"optimizer.type=adagrad", "trained by adagrad"},
           {"features.3.buckets=301", "buckets 301"},
           {"seed=2", "seed is (2), but was (1)"},
           {"train.batch_size=8", "train.restart_input"}}) {
    const Run result = run(with({change}));
    CHECK(result.exit_code == 2);
    CHECK_HAS(result.log, complaint);
  }
  train(with({"train.batch_size=8", "train.restart_input=true", "train.max_steps=21"}));
  CHECK(store.steps() == std::vector<std::uint64_t>{10, 20, 21});
}

TEST_CASE_FIXTURE(Trained, "training names a damaged checkpoint, and goes on from the one before") {
  const Variables sound = variables_of(job);
  folder.write("model/checkpoint-20/shard-1", "short");
  const Run again = run(job);
  CHECK_HAS(again.log, "checkpoint-20/shard-1 is cut short");
  CHECK(again.exit_code == 0);
  CHECK(variables_of(job) == sound);
}

TEST_CASE_FIXTURE(Trained, "no checkpoint is pruned under a reader") {
  std::optional<Checkpoint> reader(std::in_place, disk(), store.folder(10));
  train(with({"train.max_steps=40", "checkpoint.keep=1"}));
  CHECK(store.steps() == std::vector<std::uint64_t>{10, 40});
  reader.reset();
  store.prune(1);
  CHECK(store.steps() == std::vector<std::uint64_t>{40});
}

TEST_CASE_FIXTURE(Trained, "fuzz: damage to a checkpoint is always found") {
  Random random(fuzz_seed());
  for (int round = 0; round < fuzz_rounds(600); ++round) {
    const std::string name = std::string("model/checkpoint-20/") +
                             std::array{"manifest", "shard-0", "shard-1"}[round % 3];
    const std::string sound = folder.read(name);
    const std::string damaged = mutate(sound, random);
    folder.write(name, damaged);
    CHECK(error_of<CorruptCheckpoint>([&] {
            Checkpoint(disk(), store.folder(20)).verify(true);
          }).empty() == (damaged == sound));
    folder.write(name, sound);
  }
}

TEST_CASE_FIXTURE(Trained, "fuzz: a manifest whose checksum fits its damage loads or is refused") {
  Random random(fuzz_seed());
  const std::string sound = folder.read("model/checkpoint-20/manifest");
  store.prune(1);
  int refused = 0;
  for (int round = 0; round < fuzz_rounds(600); ++round) {
    std::string body = sound.substr(sound.find('\n') + 1);
    const std::size_t digit = body.find_first_of("0123456789", random() % body.size());
    if (digit != std::string::npos)
      body.replace(digit, 1, std::array{"0", "1", "7", "99", "-1", "4294967296"}[random() % 6]);
    folder.write("model/checkpoint-20/manifest",
                 fmt::format("troupe-checkpoint 2 {:08x}\n{}", crc32c(body, 2), body));
    INFO("round ", round);
    refused +=
        error_of<std::exception>([&] { predictions_of(job, job.data.train); }).empty() ? 0 : 1;
  }
  CHECK(refused > 0);
}

TEST_CASE("a checkpoint of a newer format asks for an upgrade") {
  const std::string text = fmt::format("troupe-checkpoint 3 {:08x}\n{{}}", crc32c("{}", 3));
  CHECK_HAS(error_of<Failure>([&] { Manifest::parse(text, "manifest"); }), "upgrade");
}

TEST_CASE_FIXTURE(Trained, "a snapshot holds its own step while updates go on") {
  Workspace workspace(job, disk(), ignore);
  BufferPool pool;
  ThreadTeam team(1);
  Shard shard(workspace.model(), 0, 1, {true}, pool, team);
  restore(Checkpoint(disk(), store.folder(20)), shard);
  const auto bytes_in = [](Snapshot& snapshot) {
    std::string bytes;
    for (const Record& record : snapshot.next()) bytes += bytes_of(record.values.as<char>());
    return bytes;
  };
  std::optional<Snapshot> snapshot(std::in_place, shard, 20);
  const std::string before = bytes_in(*snapshot);

  snapshot.emplace(shard, 20);
  const std::vector<float> ones(10'000, 1);
  const ScaledGradient gradient{ones.data(), 1};
  for (auto& entry : shard.dense()) shard.update(entry.second, {&gradient, 1}, 20);
  for (Table& table : shard.tables()) table.update(std::vector(table.ids()), ones.data(), 20);
  CHECK(bytes_in(*snapshot) == before);
  CHECK(bytes_in(snapshot.emplace(shard, 21)) != before);
}

}  // namespace troupe::test
