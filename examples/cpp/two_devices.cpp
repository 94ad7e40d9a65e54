// A model function on two devices, fed by an input function. With TF_CONFIG set, this process plays
// its role in that cluster; without, it plays them all.
#include <cmath>
#include <iostream>
#include <troupe/troupe.hpp>

/// Points on three spiral arms.
troupe::Arrays spirals(int count) {
  troupe::Arrays arrays{.shape = {2}};
  for (int i = 0; i < count; ++i) {
    const float radius = 0.2F + 2 * static_cast<float>(i) / static_cast<float>(count);
    const auto arm = static_cast<float>(i % 3);
    arrays.values.push_back(radius * std::cos(2 * radius + 2.1F * arm));
    arrays.values.push_back(radius * std::sin(2 * radius + 2.1F * arm));
    arrays.labels.push_back(arm);
  }
  return arrays;
}

void model_function(troupe::Graph& graph, const troupe::Tensor& features) {
  troupe::Tensor hidden = features;
  {
    const auto scope = graph.device("/device:GPU:1");
    for (const int units : {10, 20, 10})
      hidden = graph.dropout(graph.dense(hidden, units, "relu"), 0.1);
  }
  const auto scope = graph.device("/device:GPU:2");
  graph.head("classifier", hidden);
}

int main(int argc, char** argv) {
  troupe::JobBuilder job;
  job.set("model_dir", argc > 1 ? argv[1] : "runs/spirals")
      .train_input("spirals", [] { return spirals(3000); })
      .eval_input("spirals", [] { return spirals(500); })
      .model(model_function)
      .set("optimizer.learning_rate", 0.1)
      .set("train.max_steps", 3000);
  const troupe::Result result = troupe::train_and_evaluate(job);
  if (result.exit_code == 0) std::cout << "accuracy " << result.eval.at("accuracy") << '\n';
  return result.exit_code;
}
