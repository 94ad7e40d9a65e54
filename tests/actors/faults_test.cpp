// Faults, in the simulator.
#include "actors/sim/trial.hpp"
#include "tests/support/counting.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

const std::vector<std::string> brief{"train.max_steps=24", "checkpoint.every_steps=7",
                                     "train.task_timeout_secs=2"};

/// A sync job, and what comes of it when nothing disturbs it.
struct Disturbed {
  Disturbed() {
    folder.write("shop.csv", shop_table(300));
    Simulation calm(job, options);
    messages = calm.run().messages;
    wanted = calm.variables();
  }

  /// Strikes late in the run, and checks that the weights come out the same.
  Simulation::Outcome strike(const std::function<void(Simulation&)>& fault) const {
    Simulation simulation(job, options);
    simulation.at_message(messages * 2 / 3, [&] { fault(simulation); });
    Simulation::Outcome outcome = simulation.run();
    REQUIRE_MESSAGE(outcome.problem.empty(), outcome.problem, "\n", outcome.log);
    CHECK(simulation.variables() == wanted);
    return outcome;
  }

  Folder folder;
  Job job = folder.job(embedding_job, {"train.mode=sync", "train.replicas=2", "train.max_steps=60",
                                       "checkpoint.every_steps=10"});
  SimulationOptions options{{3, 2}};
  std::uint64_t messages = 0;
  Variables wanted;
};

}  // namespace

TEST_CASE("under random faults sync jobs end with the weights of a calm run") {
  const Folder folder;
  folder.write("shop.csv", shop_table(200));
  for (const auto& [yaml, shape] : {std::pair(dense_job, ClusterShape{3, 2, true}),
                                    {embedding_job, {3, 3}},
                                    {embedding_job, {2, 0}},
                                    {two_task_job, {5, 2}}}) {
    auto changes = brief;
    changes.insert(changes.end(),
                   {"train.mode=sync", "train.replicas=2", "data.eval=" + folder / "shop.csv"});
    Trials trials(folder.job(yaml, changes), {shape});
    for (int seed = 0; seed < fuzz_rounds(60); ++seed) {
      const auto outcome = trials.run(seed, 5).outcome;
      REQUIRE_MESSAGE(outcome.problem.empty(), "seed ", seed, ": ", outcome.problem, "\n",
                      outcome.log);
    }
  }
}

TEST_CASE("under random faults async jobs apply each row once per epoch") {
  for (const char* change : {"seed=1", "train.max_staleness=1", "model.head.device=/task:1"}) {
    const Folder folder;
    Trials trials(folder.job(counting_job(folder, 203), {change, brief[1], brief[2]}), {{4, 3}});
    for (int seed = 0; seed < fuzz_rounds(60); ++seed) {
      const auto trial = trials.run(seed, 5);
      INFO("seed ", seed, ": ", trial.outcome.problem, "\n", trial.outcome.log);
      REQUIRE(trial.outcome.problem.empty());
      REQUIRE(counts_are(trial.variables, 2, 26));
    }
  }
}

TEST_CASE_FIXTURE(Disturbed, "one seed gives one trace") {
  const auto trace = [&](std::uint64_t seed) {
    return Trials(job, options).run(seed, 4).outcome.trace;
  };
  CHECK(trace(5) == trace(5));
  CHECK(trace(5) != trace(6));
}

TEST_CASE_FIXTURE(Disturbed, "a new chief takes over the ps, and a new ps goes back") {
  const std::string chief = strike([](Simulation& it) { it.kill({"chief"}, 1s); }).log;
  CHECK_HAS(chief, "nothing is lost");
  CHECK(chief.find("redone") == std::string::npos);
  CHECK_HAS(strike([](Simulation& it) {
              it.kill({"ps", 1}, 1s);
            }).log,
            "going back to the checkpoint of step");
}

TEST_CASE_FIXTURE(Disturbed, "the job does not wait for a worker that is gone or frozen") {
  CHECK(strike([](Simulation& it) { it.kill({"worker", 0}, 5min); }).status.training_seconds < 1);
  CHECK(strike([](Simulation& it) { it.freeze({"worker", 0}, 5min); }).status.training_seconds < 3);
}

TEST_CASE_FIXTURE(Disturbed, "a full disk and a corrupt checkpoint are named") {
  CHECK_HAS(strike([](Simulation& it) { it.fill_disk(500ms); }).log, "No space left on device");
  const auto rot = [](Simulation& it) {
    it.corrupt_checkpoint();
    it.cut_power(1s);
  };
  CHECK_HAS(strike(rot).log, "; using the checkpoint of step");
}

TEST_CASE_FIXTURE(Disturbed,
                  "a disk that stays full fails the job, and the last checkpoint stands") {
  Simulation simulation(job, options);
  simulation.at_message(messages / 2, [&] { simulation.fill_disk(1h); });
  const auto outcome = simulation.run();
  CHECK_HAS(outcome.problem, "exited with 1");
  CHECK_HAS(outcome.log, "stands; mend the disk");
  CHECK(simulation.variables().size() == wanted.size());
}

TEST_CASE("fuzz: no message crashes the task that gets it") {
  const Folder folder;
  folder.write("shop.csv", shop_table(200));
  int dropped = 0;
  for (int seed = 0; seed < fuzz_rounds(150); ++seed) {
    Random random(seed);
    Simulation simulation(folder.job(seed % 2 == 0 ? embedding_job : two_task_job,
                                     {seed % 4 < 2 ? "train.mode=sync" : "train.micro_batches=2",
                                      brief[0], brief[1]}),
                          {{4, 2}, random()});
    simulation.tamper([&](const Address&, const Address&, Message& message) {
      if (random() % 60 != 0) return;
      std::vector<Buffer> segments;
      for (const Buffer& segment : message.segments())
        std::ranges::copy(
            segment.as<char>(),
            segments.emplace_back(Buffer::zeroed(segment.bytes())).as<char>().begin());
      const auto bytes = segments.front().as<char>();
      bytes[8 + random() % (bytes.size() - 8)] =
          static_cast<char>(random() % 2 == 0 ? random() : random() % 4);
      message = Message::received(std::move(segments));
    });
    INFO("seed ", seed);
    const auto outcome = simulation.run([&] { return simulation.elapsed() > 3s; });
    dropped += outcome.log.find("dropped a") != std::string::npos ? 1 : 0;
  }
  CHECK(dropped > 0);
}

}  // namespace troupe::test
