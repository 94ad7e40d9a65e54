// The commands that use a trained model.

#include <iostream>

#include "apps/run.hpp"
#include "model/input/byte_reader.hpp"
#include "model/names.hpp"
#include "model/results/evaluate.hpp"
#include "model/results/predict.hpp"

namespace troupe {
namespace {

std::vector<Flag> with_model_flags(std::vector<Flag> own) {
  own.insert(own.end(),
             {{"devices", "LIST", "A card to compute on, such as gpu:0. Left out: the CPU."},
              {"threads", "N", "Left out: all cores."}});
  return with_job_flags(std::move(own));
}

std::unique_ptr<TrainedModel> load(const Invocation& call, Workspace& workspace) {
  auto trained = TrainedModel::load(
      workspace, static_cast<int>(call.count("threads", available_cores(), 1, 4096)), call.log());
  trained->use_devices(call.text("devices"));
  return trained;
}

DataSet given_data(const Invocation& call) {
  if (call.has("labels")) return {{}, array_files(call.require("data"), call.text("labels"))};
  return {{call.require("data")}};
}

EvalSet chosen_set(const Invocation& call, const Job& job) {
  if (call.has("data")) return {"", given_data(call)};
  const auto& sets = job.evaluation.sets;
  if (sets.empty()) throw InputError("the job has no `data.eval`; add that, or give --data");
  const auto found =
      call.has("name") ? std::ranges::find(sets, call.text("name"), &EvalSet::name) : sets.begin();
  if (found == sets.end())
    throw InputError("--name: `evaluation.sets` has no {}", in_quotes(call.text("name")));
  return *found;
}

int eval(const Invocation& call) {
  Workspace workspace(call.job(), disk(), call.log());
  const EvalSet set = chosen_set(call, workspace.job());
  std::cout << to_json(evaluate(*load(call, workspace), set, call.log()).metrics) << '\n';
  return 0;
}

int predict(const Invocation& call) {
  Workspace workspace(call.job(), disk(), call.log());
  const DataSet data = given_data(call);
  write_predictions(*load(call, workspace), data, call.all("keep"), std::cout, call.log());
  return 0;
}

}  // namespace

Command eval_command() {
  return {"eval",
          "JOB",
          "Prints the metrics of the newest checkpoint, as JSON.",
          "With no checkpoint yet, it uses the job's warm start.",
          with_model_flags({{"data", "FILE", "A file or a glob, in place of `data.eval`."},
                            {"labels", "FILE", "The labels, if --data is an IDX or .npy file."},
                            {"name", "SET", "One of `evaluation.sets`. Left out: the first."}}),
          eval};
}

Command predict_command() {
  return {
      "predict",
      "JOB",
      "Prints a prediction for each record of a file, as CSV.",
      "Its columns are `prediction`, or `class` and `probability_<class>` for each class.",
      with_model_flags(
          {{"data", "FILE", "A file or a glob. It needs no label."},
           {.name = "keep",
            .value = "COLUMN",
            .help = "Copies a column, such as a key, to the front of each row. May be repeated.",
            .may_repeat = true}}),
      predict};
}

}  // namespace troupe
