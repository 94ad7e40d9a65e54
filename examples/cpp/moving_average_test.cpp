#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "moving_average.hpp"

#include <doctest/doctest.h>

#include <troupe/simulation.hpp>

using namespace std::chrono_literals;

TEST_CASE("the average trails a weight that rises, though a ps dies on the way") {
  troupe::Program program;
  program.add_actor<MovingAverage>("averager", 0.5F);
  // Each step raises the bias by exactly 1.
  troupe::JobBuilder job;
  job.train_input("far away",
                  [] { return troupe::Arrays{.shape = {1}, .values = {0}, .labels = {1e6}}; })
      .set_yaml("model", "{head: {type: regressor, normalize: none}}")
      .set_yaml("optimizer", "{type: sgd, learning_rate: 1, clip_value: 1}")
      .set_yaml("train", "{max_steps: 9000, summary_steps: 10}")
      .set("checkpoint.every_steps", 1000);

  troupe::Simulation simulation =
      troupe::simulate(program, job, {.cluster = {.trainers = 1, .ps = 1}});
  simulation.after(500ms, [&] { simulation.kill({"ps", 0}, 2s); });
  REQUIRE(simulation.run().problem.empty());

  troupe::Workspace& workspace = simulation.workspace();
  float average = 0;
  workspace.files()
      .open(workspace.job().model_dir + "/average/dnn/logits/bias")
      ->read_at(0, troupe::writable_bytes_of(std::span(&average, 1)));
  CHECK(simulation.variables().at("dnn/logits/bias").at(0) == 9000);
  CHECK(average > 8000);
  CHECK(average < 9000);
}
