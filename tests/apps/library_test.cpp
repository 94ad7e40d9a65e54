// The C++ interface, as a user's program sees it.
#include <letters.capnp.h>

#include <troupe/caf.hpp>
#include <troupe/simulation.hpp>
#include <troupe/troupe.hpp>

#include "tests/support/counting.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

/// Writes what it meets to model_dir, which is the same in a simulation and in a real run.
class Witness : public CustomActor {
 protected:
  void note(const std::string& name, const std::string& text) const {
    files().replace(model_dir() + "/notes/" + name, text, false);
  }
};

class Greeter final : public Witness {
  void on_start() override {
    const caf::actor helper = spawn_beside(*this, [this](caf::event_based_actor*) -> caf::behavior {
      return {[this](const std::string& text) {
        for (const Peer& peer : find("ps"))
          send<Greeting>(peer, [&](Greeting::Builder letter) { letter.setText(text); });
      }};
    });
    caf::anon_send(helper, std::string("hello"));
  }
  void on_letter(const Letter& letter) override {
    note("answer", letter.as<Greeting>().value().getText());
    push({{"logits/kernel", {-0.5F}}});
    assign({{"logits/bias", {1e6F}}});
    pull("logits/bias", [this](const Variables&) { stop_job("it was greeted"); });
  }
  void on_checkpoint(std::uint64_t step, const std::string& /*folder*/) override {
    note("saved", std::to_string(step));
  }
  void on_evaluation(std::uint64_t step, const std::string& /*set*/,
                     const std::map<std::string, double>& /*metrics*/) override {
    note("evaluated", std::to_string(step));
  }
  void on_end() override {
    pull_rows("linear/linear_model/id/weights", {7, 2}, [this](const std::vector<float>& rows) {
      note("rows", fmt::format("{} {}", rows[0], rows[1]));
    });
  }
};

class Answerer final : public Witness {
  void on_letter(const Letter& letter) override {
    const std::string text =
        fmt::format("{}, {}", letter.as<Greeting>().value().getText().cStr(), letter.from.role);
    if (self().index == 1)
      send<Greeting>(letter.from, [&](Greeting::Builder answer) { answer.setText(text); });
  }
};

struct StopAt final : Hook {
  explicit StopAt(std::uint64_t its_step) : last(its_step) {}
  void on_step(std::uint64_t step, double /*loss*/) override {
    if (step >= last) stop_job("enough");
  }
  std::uint64_t last;
};

}  // namespace

TEST_CASE("custom actors find each other, use variables and stop the job, simulated or not") {
  const Folder folder;
  Program program;
  program.add_actor<Greeter>("greeter");
  program.add_actor<Answerer>("ps");
  const Job job = folder.job(counting_job(folder, 50),
                             {"train.epochs=1e9", "data.eval=" + folder / "rows.csv"});
  const auto check = [&](Files& files, const Variables& variables) {
    const auto note = [&](const std::string& name) {
      return files.read_all(job.model_dir + "/notes/" + name).value_or("");
    };
    const auto& rows = variables.at("linear/linear_model/id/weights");
    CHECK(note("answer") == "hello, greeter");
    CHECK(note("rows") == fmt::format("{} {}", rows[7], rows[2]));
    CHECK(note("saved") == fmt::format("{}", variables.at("linear/linear_model/bias_weights")[0]));
    CHECK(note("evaluated") == note("saved"));
    CHECK(variables.at("logits/bias")[0] >= 1e6);
    return variables.at("logits/kernel")[0];
  };
  Simulation simulation(job, {{2, 2}, 1, program.extensions});
  REQUIRE(simulation.run().problem == "");
  const float pushed = check(simulation.workspace().files(), simulation.variables());
  CHECK(check(disk(), train(job, {2, 2}, {.extensions = program.extensions})) == pushed);

  disk().remove(job.model_dir);
  CHECK(train(folder.job(counting_job(folder, 50))).at("logits/kernel")[0] + 0.5F == pushed);
}

TEST_CASE("a job built in code trains from an input function, until its hook stops it") {
  const Folder folder;
  const auto line = [] {
    Arrays arrays{{1}};
    for (int i = 0; i < 64; ++i)
      arrays.labels.push_back(3 * arrays.values.emplace_back(static_cast<float>(i) / 64) + 0.25F);
    return arrays;
  };
  JobBuilder job;
  job.set("model_dir", folder / "model")
      .set("train.max_steps", 1'000'000'000)
      .train_input("line", line)
      .eval_input("line", line);
  job.model([](Graph& graph, const Tensor& features) {
    const auto outer = graph.device("/task:0/cpu:1");
    const auto inner = graph.device("/cpu:2");
    graph.head("regressor", graph.dense(features, 4), {{"metrics", "mean_absolute_error"}});
  });
  Program program;
  program.add_hook<StopAt>(500);
  CHECK(program.check(job).model.layers.at(0).device == "/job:worker/task:0/device:CPU:2");
  const Result result = program.train_and_evaluate(job);
  CHECK(result.exit_code == 0);
  CHECK(result.global_step >= 500);
  CHECK(result.eval.at("mean_absolute_error") < 1e-3);
  CHECK_HAS(error_of([&] { program.check(job.set("train.step", 1)); }), "unknown key `train.step`");
}

}  // namespace troupe::test
