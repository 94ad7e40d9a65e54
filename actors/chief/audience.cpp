#include "actors/chief/audience.hpp"

#include <algorithm>

#include "actors/custom/events.hpp"
#include "actors/runtime/host.hpp"
#include "schema/convert.hpp"

namespace troupe {

using Out = wire::Message::Builder;

Audience::Audience(Actor& chief, Roster& roster, Stop stop)
    : chief_(chief), roster_(roster), stop_(std::move(stop)) {
  for (const auto& make : chief.host().options().extensions.hooks)
    hooks_.emplace_back(make())->stop_job = stop_;
}

void Audience::introduce_all(const std::string& recipe) {
  listeners_ = roster_.present(Part::custom_agent);
  if (listeners_.empty()) return;
  std::vector<Address> everyone;
  for (const auto& [agent, member] : roster_.members()) {
    if (member.present && (everyone.empty() || everyone.back().task != agent.task))
      everyone.push_back(agent);
  }
  const Message directory = chief_.make([&](Out message) {
    auto out = message.initDirectory();
    out.setRecipe(recipe);
    roster_.to_wire(roster_.holders(), out.initPs(static_cast<unsigned>(roster_.holders().size())));
    roster_.to_wire(everyone, out.initTasks(static_cast<unsigned>(everyone.size())));
  });
  for (const Address& agent : listeners_) chief_.reply(agent, directory);
}

void Audience::tell_step(std::uint64_t step, double loss) {
  if (hooks_.empty() && listeners_.empty()) return;
  tell(chief_.make([&](Out message) {
    auto event = message.initEvent();
    event.setStep(step);
    event.setLoss(loss);
  }));
}

void Audience::tell_checkpoint(std::uint64_t step, const std::string& folder) {
  tell(chief_.make([&](Out message) {
    auto event = message.initEvent();
    event.setStep(step);
    event.setCheckpoint(folder);
  }));
}

void Audience::tell(const Message& event) {
  for (const auto& hook : hooks_) call_hook(*hook, event.root().getEvent());
  for (const Address& agent : listeners_) chief_.reply(agent, event);
}

void Audience::receive(const Address& agent, const Message& message) {
  const auto root = message.root();
  if (root.isStopJob()) return stop_(text_of(root.getStopJob()));
  if (root.isSettle()) return void(unsettled_.erase(agent));
  expect(root.isCustom() && from_wire(root.getCustom().getFrom()) == agent.task,
         "a custom actor sends something other than its own letter");
  const Address to{from_wire(root.getCustom().getTo()), Part::custom_agent};
  if (roster_.find(to) != nullptr) chief_.reply(to, message);
}

void Audience::ask_to_settle() {
  unsettled_ = {listeners_.begin(), listeners_.end()};
  for (const Address& agent : listeners_)
    chief_.reply(agent, chief_.make([](Out message) { message.setSettle(); }));
}

bool Audience::is_settled() const {
  return std::ranges::none_of(unsettled_,
                              [&](const Address& agent) { return roster_.find(agent) != nullptr; });
}

}  // namespace troupe
