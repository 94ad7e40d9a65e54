#include <regex>
#include <sstream>

#include "actors/sim/simulation.hpp"
#include "model/results/scorecard.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// The set `wrong` has only rows of one class, labelled as the other: its loss rises with training.
struct Evaluated {
  Evaluated() {
    const std::string text = shop_table(200);
    folder.write("shop.csv", text);
    const std::string sold = std::regex_replace(text, std::regex(".*,no,.*\n"), "");
    folder.write("wrong.csv", std::regex_replace(sold, std::regex(",yes,"), ",no,"));
  }

  Job job(const std::string& evaluation, int steps = 40) const {
    return folder.job(
        embedding_job +
            "evaluation: {sets: [{name: right, data: shop.csv}, {name: wrong, data: wrong.csv}], " +
            evaluation + "}",
        {fmt::format("train.max_steps={}", steps)});
  }
  std::size_t files_in(const std::string& name) const {
    return disk().list(folder / ("model/" + name)).size();
  }

  Folder folder;
};

std::vector<std::string> lines_with(const std::string& log, const std::string& part) {
  std::istringstream lines(log);
  std::vector<std::string> found;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) found.push_back(line);
  }
  return found;
}

}  // namespace

TEST_CASE_FIXTURE(Evaluated,
                  "exporters keep the latest, the best and the final, across a restart") {
  const std::string exporters =
      "every_steps: 10, exporters: [{type: latest, keep: 2}, {type: final}, {type: best, set: "
      "wrong}]";
  const Run first = run(job(exporters));
  CHECK(lines_with(first.log, "evaluation on wrong at step").size() == 4);
  CHECK(files_in("export/latest") == 2);
  CHECK(files_in("export/final") == 1);
  CHECK(files_in("export/best") == 1);
  CHECK_HAS(first.log, "exported step 10 to " + folder / "model/export/best");

  train(job(exporters, 60));
  CHECK(files_in("export/best") == 1);
  CHECK(files_in("export/final") == 2);
  CHECK(files_in("eval_wrong") == 2);
}

TEST_CASE_FIXTURE(Evaluated, "early stopping ends the job at the first evaluation that says so") {
  const Job patient =
      job("every_steps: 10, early_stopping: {set: wrong, patience_steps: 20}", 1000);
  CHECK_HAS(run(patient, {2, 1}).log,
            "training ended at step 30: early stopping, as loss has not improved since step 10");
  CHECK_HAS(run(patient).log, "this job ended at step 30");
}

TEST_CASE_FIXTURE(Evaluated, "an evaluator task stops an endless job, and judges its last step") {
  Simulation simulation(
      job("every_secs: 0.1, early_stopping: {metric: auc, threshold: 0.9}", 1'000'000),
      {{2, 1, true}});
  const auto outcome = simulation.run();
  CHECK(outcome.problem.empty());
  CHECK_HAS(outcome.log, "early stopping, as auc has reached");
  const Scorecard scorecard = Scorecard::read(simulation.workspace());
  CHECK((scorecard.is_final && scorecard.step == outcome.status.step));
}

TEST_CASE_FIXTURE(Evaluated, "the start delay and the throttle space evaluations out") {
  SimulationOptions slow{{1, 1, true}};
  slow.costs.latency_seconds = 0.05;
  Simulation simulation(job("every_steps: 2, start_delay_secs: 4, throttle_secs: 3", 100), slow);
  const auto lines = lines_with(simulation.run().log, "evaluation on right");
  REQUIRE(lines.size() >= 3);
  CHECK(std::stod(lines[0]) == doctest::Approx(4.2).epsilon(0.05));
  CHECK(std::stod(lines[1]) - std::stod(lines[0]) == doctest::Approx(3.1).epsilon(0.05));
}

TEST_CASE_FIXTURE(Evaluated, "a frozen evaluator delays the end only to its deadline") {
  Simulation simulation(job("deadline_secs: 20"), {{2, 1, true}});
  simulation.at_message(100, [&] { simulation.freeze({"evaluator"}, 2min); });
  const auto outcome = simulation.run([&] { return simulation.elapsed() > 22s; });
  CHECK(outcome.status.state == "finished");
  CHECK(Scorecard::read(simulation.workspace()).is_final);
}

}  // namespace troupe::test
