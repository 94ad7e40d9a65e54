// A job that names no optimizer and no length must learn, and stop in time.
#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "actors/sim/trial.hpp"
#include "model/results/validation.hpp"
#include "tests/support/records.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

const std::string shortest_job = R"(
data: {train: a.csv, eval: b.csv, label: y}
model: {hidden_units: [32, 16]}
)";

/// Ten numbers that tell nothing of the label, which is 1 in a fifth of the rows.
std::string noise(int rows, Random& random) {
  return table("a,b,c,d,e,f,g,h,i,j,y", rows, [&](int row) {
    return fmt::format("{:.3f},{:d}", fmt::join(random_floats(random, 10), ","), row % 5 == 0);
  });
}

std::uint64_t step_after(const std::string& words, const std::string& log) {
  std::smatch found;
  REQUIRE_MESSAGE(std::regex_search(log, found, std::regex(words + R"( (\d+))")), log);
  return std::stoull(found[1]);
}

}  // namespace

TEST_CASE("ids that occur a few times each are learnt") {
  const Folder folder;
  Random random(1);
  // Even users click nine times in ten, and odd ones once: knowing them all gives an AUC of 0.9.
  const auto click = [&](int row) {
    const int user = row % 20'000;
    const bool is_usual = draw(random, 0, 9) > 0;
    return fmt::format("u{},{:d}", user, (user % 2 == 0) == is_usual);
  };
  folder.write("a.csv", table("user,y", 100'000, click));
  folder.write("b.csv", table("user,y", 10'000, click));
  const Job job = folder.job(shortest_job);
  train(job);
  CHECK(metrics_of(job).at("auc") > 0.86);
}

TEST_CASE("on noise a job stops by itself, and ends with weights as good as a constant") {
  const Folder folder;
  Random random(1);
  folder.write("a.csv", noise(5000, random));
  folder.write("b.csv", noise(2000, random));
  const double constant_loss = -0.2 * std::log(0.2) - 0.8 * std::log(0.8);

  const Job job = folder.job(shortest_job);
  const std::string log = run(job).log;
  const std::uint64_t best = step_after("the model is that of step", log);
  CHECK(best < step_after("training ended at step", log));
  CHECK(metrics_of(job).at("loss") < constant_loss + 0.01);

  // The same rows, trained on to that step and no further, give the very same weights.
  const Job short_job = folder.job(
      shortest_job, {"model_dir=" + folder / "short", fmt::format("train.max_steps={}", best),
                     "data.validation_share=0.1"});
  CHECK(train(short_job) == variables_of(job));

  const Job long_job =
      folder.job(shortest_job, {"model_dir=" + folder / "long", "train.epochs=50"});
  CHECK_HAS(run(long_job).log, "ended at step 2000: the data ended");
  CHECK(metrics_of(long_job).at("loss") > constant_loss + 0.1);
}

TEST_CASE("the best weights outlive pruning and more training, and serve a warm start") {
  const Folder folder;
  Random random(2);
  folder.write("a.csv", noise(600, random));
  folder.write("b.csv", noise(50, random));
  const Job job = folder.job(shortest_job, {"checkpoint={keep: 1, every_steps: 10}"});
  const Variables best = train(job, {2, 2});
  CHECK(train(folder.job(shortest_job, {"checkpoint.keep=1", "train.epochs=200"})) == best);
  CHECK(variables_of(folder.job(shortest_job, {"model_dir=" + folder / "next",
                                               "warm_start.from=" + job.model_dir})) == best);
}

TEST_CASE("under random faults a job that stops by itself ends with the weights of a calm run") {
  const Folder folder;
  Random random(3);
  folder.write("a.csv", noise(200, random));
  folder.write("b.csv", noise(20, random));
  const Names sync{"train={mode: sync, replicas: 2, batch_size: 16, task_timeout_secs: 2}",
                   "model.hidden_units=[4]"};
  Trials trials(folder.job(shortest_job, sync), {{2, 2, true}});
  // These two damage a scored checkpoint while a new chief takes over the ps.
  std::vector seeds{92, 124};
  for (int seed = 0; seed < fuzz_rounds(20); ++seed) seeds.push_back(seed);
  for (const int seed : seeds) {
    const auto outcome = trials.run(seed, 5).outcome;
    REQUIRE_MESSAGE(outcome.problem.empty(), "seed ", seed, ": ", outcome.problem, "\n",
                    outcome.log);
  }
}

TEST_CASE("training stalls once it has gained nothing for as long again, and NaN is never best") {
  Validation state = Validation::from_step(0);
  state.add(100, NAN);
  state.add(400, 1.0);
  state.add(500, 0.9999);
  state.add(799, NAN);
  CHECK(state.best_step == 500);
  CHECK(!state.has_stalled(10));
  state.add(800, 1.1);
  CHECK(state.has_stalled(10));
  CHECK(!state.has_stalled(401));
}

TEST_CASE("copies of a row are held out together, and rows that repeat by nature are not") {
  const auto rows_on_both_sides = [](const std::function<int(int)>& label) {
    const auto line = [&](int row) {
      return fmt::format("{0}.5,{0}.25,{1}", row % 200, label(row));
    };
    const Reading got("data: {train: a.csv, label: y}\nmodel: {}", table("a,b,y", 800, line),
                      {"data.validation_share=0.2"});
    std::map<float, int> trained;
    for (std::size_t row = 0; row < got.examples.rows; ++row)
      ++trained[got.examples.numeric[2 * row]];
    return std::ranges::count_if(trained, [](const auto& entry) { return entry.second < 4; });
  };
  CHECK(rows_on_both_sides([](int row) { return row % 2; }) == 0);
  CHECK(rows_on_both_sides([](int row) { return row % 3 == 0 ? 1 : 0; }) > 50);
}

}  // namespace troupe::test
