#pragma once

#include "actors/chief/origin.hpp"
#include "actors/chief/roster.hpp"
#include "actors/chief/standing.hpp"
#include "actors/runtime/actor.hpp"

namespace troupe {

/// Brings the ps to a known standing for a new generation. It fences them, and keeps what they hold
/// if that is one model; if not, all go back to the newest sound checkpoint. The first start and
/// every kind of fault take this one path.
class Recovery {
 public:
  /// Takes whether the ps were loaded or taken over, rather than only fenced.
  using Done = std::function<void(const Standing&, bool is_new)>;

  Recovery(Actor& chief, Roster& roster, const Preparation& preparation, Done done);

  std::uint64_t generation() const { return generation_; }
  const Origin& origin() const { return origin_; }
  /// The workers that form one replica.
  std::size_t crew_size() const { return crew_size_; }
  bool is_fencing() const { return stage_ == Stage::fencing; }
  /// Empty unless tasks are missing.
  std::vector<Address> awaited() const;

  /// Drops any attempt under way. `step` is the furthest that training is known to have got.
  void begin(std::uint64_t step);
  /// The next attempt reloads the ps even if they agree.
  void force_reload() { must_reload_ = true; }
  /// Goes on, if it can. The checkpoints must not be changing if it is to `may_read` them.
  void advance(bool may_read);
  void receive(std::size_t ps, const Message& state);

 private:
  enum class Stage : std::uint8_t {
    gathering,
    fencing,
    choosing,
    reading,
    mustering,
    loading,
    done
  };

  void fence();
  void read_origin();
  bool has_lost_a_score(const Standing& standing) const;
  void load();
  void take_states();
  void finish(const Standing& standing);
  std::vector<wire::PsState::Reader> states() const;

  Actor& chief_;
  Roster& roster_;
  const Preparation& preparation_;
  const Job& job_;
  bool sync_;
  std::size_t crew_size_;
  Done done_;
  Stage stage_ = Stage::gathering;
  std::uint64_t generation_;
  std::uint64_t lineage_ = 0;
  std::uint64_t furthest_step_ = 0;
  bool must_reload_ = false;
  bool is_new_ = true;
  TimePoint muster_deadline_;
  std::map<std::size_t, Message> states_;
  std::map<std::uint64_t, std::string> corrupt_;
  Origin origin_;
};

}  // namespace troupe
