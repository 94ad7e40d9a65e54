// A second run never passes off old work as new.
#include <filesystem>
#include <regex>

#include "actors/sim/simulation.hpp"
#include "model/results/scorecard.hpp"
#include "tests/support/counting.hpp"
#include "tests/support/records.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

struct Ended {
  Ended() {
    folder.write("shop.csv", shop_table(200));
    weights = train(with({}));
  }

  Job with(Names changes) const {
    changes.insert(changes.begin(), "train.epochs=2");
    return folder.job(embedding_job, changes);
  }

  /// Checks that the job exits 2, and leaves the model alone.
  void check_refused(const Names& changes, const std::string& complaint) const {
    const Run result = run(with(changes));
    CHECK(result.exit_code == 2);
    CHECK_HAS(result.log, complaint);
    CHECK(variables_of(with({})) == weights);
  }

  Folder folder;
  Variables weights;
};

}  // namespace

TEST_CASE_FIXTURE(Ended, "data that was moved is the same data") {
  std::filesystem::rename(folder / "shop.csv", folder / "moved.csv");
  const std::string moved = "data.train=" + folder / "moved.csv";
  CHECK_HAS(run(with({moved})).log, "this job ended at step 26");

  const Variables resumed = train(with({moved, "train.epochs=3"}));
  CHECK(resumed == train(with({moved, "train.epochs=3", "model_dir=" + folder / "whole"})));
}

TEST_CASE_FIXTURE(Ended, "data that was changed is noticed, though its name, size and time stay") {
  const auto time = std::filesystem::last_write_time(folder / "shop.csv");
  std::string text = folder.read("shop.csv");
  char& digit = text[text.find_first_of("12345678", text.size() / 2)];
  ++digit;
  std::filesystem::last_write_time(folder.write("shop.csv", text), time);
  check_refused({}, "shop.csv has changed");

  const Run restarted = run(with({"train.restart_input=true"}));
  CHECK_HAS(restarted.log, "training ended at step 52");
  CHECK_HAS(run(with({"train.restart_input=true"})).log, "this job ended at step 52");
}

TEST_CASE_FIXTURE(Ended, "other settings train on, or are refused") {
  check_refused({"optimizer.learning_rate=0.5"}, "optimizer.learning_rate");
  check_refused({"train.epochs=1"}, "leaves nothing to train");
  // With no length it would need held-out rows, and it has trained on all of them.
  CHECK_HAS(run(folder.job(embedding_job)).log, "data.validation_share is (0.15), but was (0)");
  CHECK_HAS(run(with({"optimizer.learning_rate=0.5", "train.epochs=3"})).log,
            "it trained on from the job that ended at step 26");
}

TEST_CASE("on new data the vocabulary grows, and old values keep their weights") {
  const Folder folder;
  const Job job = folder.job(R"(
data: {train: a.csv, label: y}
model: {head: {type: regressor, normalize: none}}
train: {epochs: 200, restart_input: true}
)");
  folder.write("a.csv", table("c,y", 40, [](int row) { return row % 2 == 0 ? "m,1" : "n,-1"; }));
  train(job);
  folder.write("a.csv", table("c,y", 40, [](int row) { return row % 2 == 0 ? "a,2" : "z,-2"; }));
  train(job, {1, 2});
  const auto got = predicted_numbers(job, {{folder.write("b.csv", "c\nm\nn\na\nz\n")}});
  CHECK(distance(got, std::vector<float>{1, -1, 2, -2}) < 0.05);
}

TEST_CASE("numbers beyond the first run's range are reported, and learnt from new data") {
  for (const bool is_warm_start : {false, true}) {
    const Folder folder;
    const std::string yaml = "data: {train: a.csv, label: y}\nmodel: {}\ntrain: {epochs: 100}";
    const auto rising = [](int first) {
      return table("x,y", 100, [&](int row) { return fmt::format("{0}.5,{0}.5", first + row); });
    };
    folder.write("a.csv", rising(0));
    const std::string eval = "data.eval=" + folder.write("b.csv", rising(200));
    CHECK_HAS(run(folder.job(yaml, {eval})).log, "column x: 100% far beyond the training range");

    folder.write("a.csv", rising(200));
    const Job next = is_warm_start ? folder.job(yaml, {eval, "model_dir=" + folder / "next",
                                                       "warm_start.from=" + folder / "model"})
                                   : folder.job(yaml, {eval, "train.restart_input=true"});
    train(next);
    CHECK(metrics_of(next).at("average_loss") < 1);
  }
}

TEST_CASE("a file that lands while tasks restart is no part of the job") {
  for (const TaskId victim : {TaskId{Role::worker, 0}, TaskId{Role::chief, 0}}) {
    const Folder folder;
    const std::string yaml = counting_job(folder, 320);
    const Job job =
        folder.job(yaml, {"data.train=" + folder / "*.csv", "checkpoint.every_steps=5"});
    const std::uint64_t messages = Simulation(job, {{2, 1}}).run().messages;
    Simulation simulation(job, {{2, 1}});
    simulation.at_message(messages / 2, [&] {
      folder.write("early.csv", "id,zero,label\n0,0,1e9\n");
      simulation.kill({victim.role == Role::chief ? "chief" : "worker"}, 1s);
    });
    const auto outcome = simulation.run();
    REQUIRE_MESSAGE(outcome.problem.empty(), outcome.log);
    CHECK(counts_are(simulation.variables(), 2, 40));
  }
}

TEST_CASE("a streamed file that is rewritten under a reader is an error") {
  const Folder folder;
  const std::string yaml = counting_job(folder, 320);
  Workspace workspace(folder.job(yaml, {"data.in_memory=false"}), disk(), ignore);
  const TrainingData& data = workspace.training_data();
  folder.write("rows.csv", "id,zero,label\n0,0,1e9\n");
  const auto read_a_batch = [&] {
    Lane lane;
    Batch batch;
    LaneReader(data, workspace.batching(), lane, 1).next(lane, batch);
  };
  CHECK_HAS(error_of<std::exception>(read_a_batch), "rows.csv");
}

TEST_CASE("a best score belongs to the eval data that it was measured on") {
  const Folder folder;
  const std::string text = shop_table(200);
  folder.write("shop.csv", text);
  const auto until = [&](int step) {
    return folder.job(embedding_job,
                      {"data.eval=" + folder / "eval.csv", "evaluation.exporters=[{type: best}]",
                       fmt::format("train.max_steps={}", step)});
  };
  folder.write("eval.csv", text);
  CHECK_HAS(run(until(40)).log, "exported step 40");
  // Every loss on these rows is far above the one before.
  folder.write("eval.csv", std::regex_replace(text, std::regex(",yes,"), ",no,"));
  CHECK_HAS(run(until(50)).log, "exported step 50");
}

}  // namespace troupe::test
