// The commands, as a user runs them.
#include <nlohmann/json.hpp>
#include <sstream>

#include "model/job/setting.hpp"
#include "tests/support/child.hpp"
#include "tests/support/counting.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using nlohmann::json;

struct Commands {
  Commands() {
    folder.write("shop.csv", shop_table(400));
    folder.job(two_task_job);
  }

  Words command(Words arguments) const {
    arguments.insert(arguments.begin() + 1, folder / "job.yaml");
    return troupe_command(arguments);
  }
  std::string operator()(const Words& arguments) const { return output_of(command(arguments)); }

  Folder folder;
};

}  // namespace

TEST_CASE_FIXTURE(Commands, "train, eval, predict and inspect tell of one model") {
  const std::string data = folder / "shop.csv";
  const json trained =
      json::parse((*this)({"train", "--json", "--set=train.epochs=9", "--set=data.eval=" + data}));
  CHECK(trained["examples"] == 3600);
  CHECK(trained["global_step"] == 225);
  CHECK(trained["eval"]["accuracy"] > 0.75);
  CHECK(json::parse((*this)({"eval", "--data", data})) == trained["eval"]);

  std::istringstream predictions((*this)({"predict", "--data", data}));
  std::istringstream rows(folder.read("shop.csv"));
  double right = 0;
  for (std::string prediction, row;
       std::getline(predictions, prediction) && std::getline(rows, row);)
    right +=
        row.find("," + prediction.substr(0, prediction.find(',') + 1)) != std::string::npos ? 1 : 0;
  CHECK(right / 400 == trained["eval"]["accuracy"]);
  CHECK_HAS((*this)({"inspect"}), "step: 225");
  CHECK_HAS(output_of(troupe_command({"inspect", fixture("tensorflow/partitioned")})),
            "by_rows     [7, 5]  17    10.1    0    34");
}

TEST_CASE_FIXTURE(Commands, "a wrong flag, job or data file exits 2, and says what is wrong") {
  folder.write("bad.csv", shop_table(30) + "1,2,three,4,s1,,yes,0\n");
  for (const auto& [arguments, complaint] : std::vector<std::pair<Words, std::string>>{
           {{"trian"}, "the nearest is `train`"},
           {{"train", "--worker=2"}, "the nearest is --workers"},
           {{"train", "--ps=-1"}, "a number from 0"},
           {{"train", "--set=train.epoch=1"}, "`epochs`"},
           {{"train", "--processes", "--set=data.train=" + folder / "bad.csv"},
            "bad.csv:32: column 3 (x2)"},
           {{"eval", "--data", folder / "shop.csv"}, "has no checkpoint"}}) {
    Child troupe(command(arguments));
    CHECK(troupe.wait() == 2);
    CHECK_HAS(troupe.log(), complaint);
    CHECK(troupe.output().empty());
  }
}

TEST_CASE_FIXTURE(Commands, "plan shows segments and shards, and draws them") {
  const std::string plan = (*this)({"plan", "--ps=2", "--devices=cpu"});
  CHECK_HAS(plan, "2        /job:worker/task:1/device:CPU:1");
  CHECK_HAS(plan, "all, by rows");
  CHECK_HAS((*this)({"plan", "--graphviz", "--set=model.head.name=a\"b"}), R"([label="a\"b"];)");
}

TEST_CASE_FIXTURE(Commands, "simulate writes a timeline, and leaves model_dir alone") {
  const json result = json::parse((*this)(
      {"simulate", "--set=train.max_steps=30", "--faults=2", "--trace", folder / "trace.json"}));
  CHECK(result["global_step"] == 30);
  CHECK(json::parse(folder.read("trace.json"))["traceEvents"].size() > 100);
  CHECK(disk().list(folder / "model").empty());
}

TEST_CASE_FIXTURE(Commands, "the simulator catches a ps that has lost its duplicate check") {
  folder.job(counting_job(folder, 300));
  Words simulate = command(
      {"simulate", "--workers=3", "--ps=3", "--faults=5", "--seeds=100", "--set=train.mode=sync"});
  output_of(simulate);
  simulate.front() += "_with_planted_fault";
  Child planted(simulate);
  CHECK(planted.wait() == 1);
  CHECK_HAS(planted.log(), "error: with --seed ");
}

TEST_CASE_FIXTURE(Commands, "a batch script and a manifest keep a user's text as text") {
  const std::string nasty = "--set=data.missing=['$(touch x)', \"it's\", '`a`']";
  const std::string script = (*this)({"launch", "--for=slurm", "--folder", folder / "", nasty});
  CHECK_HAS(output_of({"bash", "-c", "srun() { printf '%s\\n' \"$@\"; }\n" + script}),
            "\n" + nasty + "\n--ps\n1\n");

  const Setting manifest = parse_settings(
      (*this)({"launch", "--for=tfjob", "--gpus=1", "--folder", folder / "", nasty}), "manifest");
  const auto container = [&](const char* role) {
    const Setting* at = &manifest;
    for (const char* key : {"spec", "tfReplicaSpecs", role, "template", "spec", "containers"})
      at = at->find(key);
    return at->items.at(0);
  };
  CHECK(container("PS").find("command")->items.back().text ==
        "--set=data.missing=['$$(touch x)', \"it's\", '`a`']");
  CHECK(container("PS").find("resources")->find("limits") == nullptr);
  CHECK(container("Worker").find("resources")->find("limits") != nullptr);
}

TEST_CASE("docs/reference.md is what the program says of itself") {
  CHECK((disk().read_all(fixture("../../docs/reference.md")) ==
         output_of(troupe_command({"describe", "reference"}))));
}

TEST_CASE("the completion offers commands, flags and their values") {
  const auto offers = [script = output_of(troupe_command({"describe", "completion"}))](
                          const std::string& line) {
    return output_of(
        {"bash", "-c", script + "COMP_WORDS=(" + line + R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _troupe troupe "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}")"});
  };
  CHECK(offers("troupe e") == "eval export");
  CHECK(offers("troupe train job.yaml --p") == "--ps --processes");
  CHECK(offers("troupe launch job.yaml --for k") == "kubernetes");
}

}  // namespace troupe::test
