#pragma once

#include "actors/custom/hook.hpp"
#include "schema/convert.hpp"

namespace troupe {

inline void call_hook(Hook& hook, wire::Event::Reader event) {
  if (event.isLoss()) return hook.on_step(event.getStep(), event.getLoss());
  if (event.isCheckpoint())
    return hook.on_checkpoint(event.getStep(), text_of(event.getCheckpoint()));
  expect(event.isEvaluation(), "an event is of no known kind");
  const auto result = event.getEvaluation();
  expect(result.getNames().size() == result.getNumbers().size(), "some metrics have no names");
  std::map<std::string, double> metrics;
  for (unsigned i = 0; i < result.getNames().size(); ++i)
    metrics[text_of(result.getNames()[i])] = result.getNumbers()[i];
  hook.on_evaluation(event.getStep(), text_of(result.getSet()), metrics);
}

}  // namespace troupe
