#include "actors/custom/custom_member.hpp"

#include "actors/custom/events.hpp"
#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using Out = wire::Message::Builder;

constexpr std::size_t most_waiting_pulls = 100'000;
constexpr Duration retry_delay = std::chrono::milliseconds(250);

}  // namespace

CustomMember::CustomMember(Host& host, const TaskId& task, std::unique_ptr<CustomActor> actor)
    : Actor(host, {task, Part::custom}), actor_(std::move(actor)) {
  actor_->member_ = this;
  actor_->stop_job = [this](const std::string& reason) {
    tell_chief(make([&](Out message) { message.setStopJob(reason); }));
  };
}

Peer CustomMember::peer(const TaskId& task) const {
  for (const auto& entry : host().options().extensions.actors) {
    if (role_named(entry.first) == task.role) return {entry.first, task.index};
  }
  return {host().cluster().role_name(task.role), task.index};
}

void CustomMember::receive(const Address& from, const Message& message) {
  const auto root = message.root();
  if (dismissed_) return;
  if (root.isValues()) return take_values(from, message);
  expect(from == Address{self().task, Part::custom_agent},
         "a task other than the chief speaks to a custom actor");
  if (root.isDismiss()) dismissed_ = true;
  if (root.isDirectory()) take_directory(root.getDirectory());
  if (model_ == nullptr) return;
  if (root.isEvent()) call_hook(*actor_, root.getEvent());
  if (root.isCustom())
    actor_->on_letter({peer(from_wire(root.getCustom().getFrom())), root.getCustom().getTypeId(),
                       root.getCustom().getBody()});
  if (!root.isSettle()) return;
  actor_->on_end();
  must_settle_ = true;
  settle_if_idle();
}

void CustomMember::take_directory(wire::Directory::Reader directory) {
  expect(directory.getPs().size() > 0, "a directory has no ps");
  ps_.clear();
  tasks_.clear();
  for (const auto task : directory.getTasks()) tasks_.push_back(from_wire(task));
  for (const auto task : directory.getPs())
    host().introduce(ps_.emplace_back(from_wire(task)), text_of(task.getAddress()));
  const bool is_first = model_ == nullptr;
  model_ = &host().workspace().adopt(text_of(directory.getRecipe()));
  slices_ = slice_variables(*model_, ps_.size());
  // A ps that was being set up has dropped what it was asked.
  is_first ? actor_->on_start() : ask();
}

void CustomMember::on_loss(const Address& /*peer*/, const Fault& /*fault*/) {
  after(retry_delay, [this, ticket = ticket_] {
    if (ticket == ticket_ && !dismissed_) ask();
  });
}

void CustomMember::enqueue(Pull pull) {
  if (pulls_.size() >= most_waiting_pulls)
    throw Failure("a custom actor has {} pulls waiting; let it wait for answers", pulls_.size());
  pulls_.push_back(std::move(pull));
  if (pulls_.size() == 1) ask();
}

void CustomMember::ask() {
  ++ticket_;
  awaited_.clear();
  for (std::size_t ps = 0; !pulls_.empty() && ps < ps_.size(); ++ps) {
    MessageBuilder message(pool());
    auto pull = message->initPull();
    to_wire({0, ticket_}, pull.initTicket());
    pull.setLatest(true);
    if (!pulls_.front().ask(ps, message, pull)) continue;
    awaited_.push_back(ps);
    send({ps_[ps], Part::ps}, message.finish());
  }
}

void CustomMember::take_values(const Address& from, const Message& message) {
  const std::size_t ps = std::ranges::find(ps_, from.task) - ps_.begin();
  if (message.root().getValues().getTicket().getNumber() != ticket_ ||
      std::ranges::count(awaited_, ps) == 0)
    return;
  pulls_.front().take(ps, message);
  std::erase(awaited_, ps);
  if (!awaited_.empty()) return;
  const Pull done = std::move(pulls_.front());
  pulls_.pop_front();
  ask();
  done.then();
  settle_if_idle();
}

void CustomMember::settle_if_idle() {
  if (pulls_.empty() && std::exchange(must_settle_, false))
    tell_chief(make([](Out message) { message.setSettle(); }));
}

void CustomMember::store(const Variables& variables, bool as_gradient) {
  std::map<std::size_t, std::vector<std::pair<std::size_t, Buffer>>> by_ps;
  for (const auto& [name, values] : variables) {
    const auto found = std::ranges::find(model_->variables, name, &Variable::name);
    const std::size_t variable = found - model_->variables.begin();
    if (found == model_->variables.end() || variable < model_->first_dense_variable ||
        values.size() != found->size()) {
      throw Failure(
          "a custom actor gives {} values for `{}`, which is no layer's variable of that size",
          values.size(), name);
    }
    for (std::size_t number = 0; number < slices_.size(); ++number) {
      const Slice& slice = slices_[number];
      if (slice.variable != variable) continue;
      std::copy_n(
          &values[slice.first], slice.count,
          by_ps[slice.ps].emplace_back(number, pool().take_floats(slice.count)).second.floats());
    }
  }
  for (const auto& [ps, tensors] : by_ps) {
    MessageBuilder message(pool());
    auto store = message->initStore();
    store.setAsGradient(as_gradient);
    auto list = store.initSlices(static_cast<unsigned>(tensors.size()));
    for (unsigned i = 0; i < list.size(); ++i)
      to_wire(message, tensors[i].first, tensors[i].second, list[i]);
    send({ps_[ps], Part::ps}, message.finish());
  }
}

}  // namespace troupe
