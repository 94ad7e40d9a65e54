#pragma once

#include "actors/ps/store.hpp"
#include "actors/runtime/actor.hpp"
#include "model/checkpoint/snapshot.hpp"

namespace troupe {

/// A parameter server: it loads its shard when the chief says so, serves the workers of the present
/// generation, and writes its part of each checkpoint while it does.
class Ps final : public Actor {
 public:
  Ps(Host& host, const TaskId& task, ThreadTeam& team)
      : Actor(host, {task, Part::ps}), team_(team) {}

  void start() override;
  void receive(const Address& from, const Message& message) override;
  void fail(int exit_code, const std::string& reason) override;

 private:
  struct Saving;

  void from_chief(wire::Message::Reader message);
  void serve(const Address& from, const Message& message);
  void set_up(wire::Setup::Reader setup);
  void forget();
  void begin_saving(wire::Save::Reader save);
  void save_more(const std::shared_ptr<Saving>& saving);
  void describe(wire::PsState::Builder state) const;
  void describe(wire::PsLoad::Builder load) const;
  void tell_chief(Message message) const {
    send({self().task, Part::ps_agent}, std::move(message));
  }

  ThreadTeam& team_;
  std::uint64_t generation_ = 0;
  std::uint64_t lineage_ = 0;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Snapshot> snapshot_;
  std::uint64_t saving_id_ = 0;
  bool dismissed_ = false;
  Duration busy_{};
  std::uint64_t bytes_moved_ = 0;
};

}  // namespace troupe
