#pragma once

#include "actors/chief/roster.hpp"
#include "actors/runtime/actor.hpp"
#include "model/checkpoint/checkpoint.hpp"

namespace troupe {

/// Takes one checkpoint at a time: each ps fixes its state and then writes it while training goes
/// on, and when all are done the chief commits the whole.
class Saver {
 public:
  /// Takes the manifest, and why it was not saved, if it was not.
  using Done = std::function<void(const Manifest&, const std::string& error)>;

  Saver(Actor& chief, Roster& roster, Done done)
      : chief_(chief), roster_(roster), done_(std::move(done)) {}

  bool is_idle() const { return stage_ == Stage::idle; }
  /// Until each ps has fixed its state, no step may start.
  bool holds_training() const { return stage_ == Stage::fixing; }

  /// No step may be under way. The lanes and the shards are added to `manifest`.
  void begin(Manifest manifest);
  /// Marks the checkpoint of `manifest.step` as the end of the job. If that turns out corrupt, it
  /// is set aside and the error says so.
  void amend(Manifest manifest);
  /// Takes a ps's `saving` or `saved`.
  void receive(std::size_t ps, const Message& message);
  /// Drops a checkpoint that the ps have yet to finish, with no call to `done`.
  void abandon();

 private:
  enum class Stage : std::uint8_t { idle, fixing, writing, committing };

  void take_standing();
  void commit(std::function<void(const CheckpointStore&, Manifest&)> work);

  Actor& chief_;
  Roster& roster_;
  Done done_;
  Stage stage_ = Stage::idle;
  std::uint64_t id_ = 0;
  std::string staging_;
  Manifest manifest_;
  std::map<std::size_t, Message> states_;
  std::map<std::size_t, StoredShard> shards_;
  std::string error_;
};

}  // namespace troupe
