#pragma once

#include <deque>

#include "actors/custom/custom_actor.hpp"
#include "actors/runtime/actor.hpp"
#include "model/variables/sharding.hpp"

namespace troupe {

/// Runs a CustomActor, and speaks the protocol for it.
class CustomMember final : public Actor {
 public:
  CustomMember(Host& host, const TaskId& task, std::unique_ptr<CustomActor> actor);

  void receive(const Address& from, const Message& message) override;
  void on_loss(const Address& peer, const Fault& fault) override;

  /// Keeps something for as long as the actor lives.
  void keep(std::shared_ptr<void> thing) { kept_.push_back(std::move(thing)); }

 private:
  friend class CustomActor;

  /// A pull from several ps. One is under way at a time, so answers come in the order of asking.
  struct Pull {
    /// Fills in the request to a ps, and returns whether there is anything to ask of it.
    std::function<bool(std::size_t ps, MessageBuilder&, wire::Pull::Builder)> ask;
    std::function<void(std::size_t ps, const Message&)> take;
    std::function<void()> then;
  };

  void take_directory(wire::Directory::Reader directory);
  void enqueue(Pull pull);
  void ask();
  void take_values(const Address& from, const Message& message);
  void store(const Variables& variables, bool as_gradient);
  void settle_if_idle();
  void tell_chief(Message message) const {
    send({self().task, Part::custom_agent}, std::move(message));
  }
  Peer peer(const TaskId& task) const;

  std::unique_ptr<CustomActor> actor_;
  const Model* model_ = nullptr;
  std::vector<Slice> slices_;
  std::vector<TaskId> ps_;
  std::vector<TaskId> tasks_;
  std::deque<Pull> pulls_;
  std::uint64_t ticket_ = 0;
  std::vector<std::size_t> awaited_;
  bool must_settle_ = false;
  bool dismissed_ = false;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace troupe
