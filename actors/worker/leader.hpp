#pragma once

#include "actors/worker/feeder.hpp"
#include "actors/worker/segment_actor.hpp"
#include "actors/worker/timesheet.hpp"

namespace troupe {

/// The training loop of a group of workers, as run by the first: it reads batches, fetches their
/// table rows, sets the segments going, and pushes the rows' gradients. It takes as many steps as
/// the chief has granted, and asks for more before they run out.
class Leader {
 public:
  using Send = std::function<void(const Address&, Message)>;
  using Defer = std::function<void(std::function<void()>)>;

  Leader(Host& host, const TaskId& task, const WorkerPlan& plan, ThreadTeam& team, Send send,
         Defer defer);

  /// It starts once `go` is called.
  void assign(const Assignment& assignment, wire::Assign::Reader assign);
  void go();
  void stop() { active_ = false; }

  void receive(const Address& from, const Message& message);

 private:
  /// The batch under way.
  struct Step {
    Ticket ticket;
    std::vector<bool> segment_awaited;
    std::vector<bool> ps_awaited;
    std::size_t answers_awaited = 0;
    std::map<std::size_t, Message> computed;  ///< By segment.
    std::size_t computed_awaited = 0;
    wire::Verdict verdict = wire::Verdict::APPLIED;
    std::uint64_t version = 0;
    double loss = 0;
    double computing = 0;
    double held = 0;
  };

  template <class Action>
  void as_input(Action action);
  void pump();
  void pull_rows(Work& work);
  void fill_sources(Work& work);
  void dispatch(Work& work);
  void look_ahead();
  void describe(const Work& work, wire::Batch::Builder batch) const;
  std::size_t segment_index(const Address& from) const;
  Address segment_address(std::size_t index) const;

  void take_computed(const Address& from, const Message& message);
  void push_gradients();
  void take_rows(const Address& from, const Message& message);
  void take_done(const Address& from, wire::Done::Reader done);
  void take_answer(wire::Verdict verdict, std::uint64_t version, double held);
  void finish_step();
  void catch_up(std::uint64_t version);
  void report();

  Host& host_;
  Platform& platform_;
  Address agent_;
  const WorkerPlan& plan_;
  const Model& model_;
  bool sync_;
  bool has_tables_;
  Send send_;
  Defer defer_;
  Feeder feeder_;

  Assignment assignment_;
  bool active_ = false;
  bool overlap_ = false;
  bool summarizes_ = false;
  std::uint64_t tickets_ = 0;
  std::optional<Step> step_;

  std::uint64_t first_count_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t granted_ = 0;
  std::uint64_t examples_ = 0;
  bool exhausted_ = false;
  std::uint64_t wants_ = 2;
  bool has_asked_ = false;
  TimePoint reported_at_;
  std::uint64_t reported_steps_ = 0;
  TimePoint next_summary_time_;
  std::uint64_t next_summary_step_ = 0;
  std::uint64_t global_step_ = 0;
  Timesheet timesheet_;
};

}  // namespace troupe
