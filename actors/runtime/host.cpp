#include "actors/runtime/host.hpp"

#include "model/workspace.hpp"

#include <mutex>

namespace troupe {

void Host::log(const TaskId& task, const std::string& line) const {
  const bool is_plain = !parts_.options.names_tasks && task == cluster().chief();
  parts_.log(is_plain ? line : cluster().name(task) + ": " + line);
}

int Host::threads_of(const TaskId& task) const {
  if (options().threads > 0) return options().threads;
  // A ps beside trainers works while one of them waits for it, and so takes that one's share.
  // In sync mode they all wait.
  std::size_t sharers = cluster().neighbours(task, cluster().trainers()).size();
  if (task.role == Role::ps && workspace().job().train.mode == Mode::sync) sharers = 1;
  if (task.role == Role::ps)
    sharers = std::max(sharers, cluster().neighbours(task, cluster().tasks(Role::ps)).size());
  return std::max(1, available_cores() / static_cast<int>(std::max<std::size_t>(sharers, 1)));
}

ThreadTeam& Host::team(const std::string& name, int size) {
  const std::unique_lock lock(mutex_);
  return teams_.try_emplace(name, size).first->second;
}

void Host::spawn(std::unique_ptr<Actor> actor, const Placing& placing) {
  const Address address = actor->self();
  auto mailbox = std::make_unique<Mailbox>(
      system(), platform().executor(placing.executor), *actor, placing.floats && holds_all_tasks(),
      [this, address](std::string_view line) { log(address.task, std::string(line)); });
  const std::unique_lock lock(mutex_);
  if (started_) mailbox->call([&added = *actor] { added.start(); });
  alive_ += placing.keeps_alive ? 1 : 0;
  actors_[address] = {std::move(actor), std::move(mailbox)};
}

void Host::start() {
  // No message gets in while this lock is held, so each actor's first handler is its start.
  const std::unique_lock lock(mutex_);
  started_ = true;
  if (parts_.link != nullptr) parts_.link->open(*this);
  for (auto& [address, entry] : actors_)
    entry.mailbox->call([&actor = *entry.actor] { actor.start(); });
}

void Host::finish(int exit_code) {
  std::unique_lock lock(mutex_);
  // A fault outranks an interruption.
  if (exit_code_ == 0 || (exit_code_ >= 128 && exit_code != 0)) exit_code_ = exit_code;
  if (--alive_ != 0) return;
  lock.unlock();
  parts_.on_exit(exit_code_);
}

void Host::interrupt(int exit_code) {
  const std::unique_lock lock(mutex_);
  for (auto& [address, entry] : actors_) {
    entry.mailbox->call([&actor = *entry.actor, exit_code] { actor.on_interrupt(exit_code); });
  }
}

const Host::Entry* Host::find(const Address& address) const {
  const std::shared_lock lock(mutex_);
  const auto found = actors_.find(address);
  return found == actors_.end() ? nullptr : &found->second;
}

void Host::route(const Address& from, const Address& to, Message message, bool dial) {
  if (const Entry* local = find(to)) {
    local->mailbox->deliver(from, std::move(message),
                            to.part == Part::ps ? find(from)->mailbox.get() : nullptr);
  } else if (parts_.link != nullptr && to.task != from.task) {
    parts_.link->send(from, to, std::move(message), dial);
  }
}

void Host::disconnect(const Address& from, const Address& to) const {
  if (parts_.link != nullptr) parts_.link->disconnect(from, to);
}

void Host::introduce(const TaskId& task, const std::string& address) const {
  if (parts_.link != nullptr && !address.empty()) parts_.link->introduce(task, address);
}

void Host::call(const Address& actor, std::function<void()> handler) const {
  find(actor)->mailbox->call(std::move(handler));
}

void Host::deliver(const Address& from, const Address& to, Message message) {
  if (const Entry* local = find(to)) local->mailbox->deliver(from, std::move(message), nullptr);
}

void Host::report_loss(const Address& peer, const Address& local, Fault fault) {
  if (const Entry* entry = find(local)) {
    entry->mailbox->call(
        [&actor = *entry->actor, peer, why = std::move(fault)] { actor.on_loss(peer, why); });
  }
}

Executor* Host::executor_of(const Address& local) {
  const Entry* entry = find(local);
  return entry != nullptr ? &entry->mailbox->executor() : nullptr;
}

}  // namespace troupe
