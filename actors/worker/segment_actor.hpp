#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/worker/assignment.hpp"
#include "actors/worker/pipeline.hpp"
#include "model/variables/sharding.hpp"

namespace troupe {

/// A worker's model, cut into segments, with the device of each that runs in this task.
struct WorkerPlan {
  const Model& model;
  Placement placement;
  WorkerDevices devices;
};

/// Runs one segment on its device, and keeps that segment's variables in step with the ps.
class SegmentActor final : public Actor {
 public:
  using MakeDevice = std::function<std::unique_ptr<Device>()>;

  SegmentActor(Host& host, const TaskId& task, std::size_t index,
               std::shared_ptr<const WorkerPlan> plan, std::vector<bool> direct,
               MakeDevice make_device);

  void receive(const Address& from, const Message& message) override;
  void on_loss(const Address& peer, const Fault& fault) override;

 private:
  enum class Stage : std::uint8_t { idle, pulling, computing, clipping, pushing };

  void assign(wire::Assign::Reader assign);
  void begin(const Message& run);
  void take_values(const Address& from, const Message& message);
  void compute();
  void finish_computing();
  double squared_norm() const;
  Buffer gradient_of(const Slice& slice) const;
  void push(float scale);
  void report_done();

  std::size_t index_;
  std::shared_ptr<const WorkerPlan> plan_;
  const Model& model_;
  std::vector<bool> direct_;
  MakeDevice make_device_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Pipeline> pipeline_;

  Assignment assignment_;
  std::vector<Slice> slices_;
  struct Share {
    std::vector<std::uint32_t> slices;
    std::uint64_t version = 0;
    bool awaited = false;
  };
  std::map<std::size_t, Share> shares_;  // By ps.
  std::size_t awaited_ = 0;
  bool has_values_ = false;

  Stage stage_ = Stage::idle;
  Message run_;
  Ticket ticket_;
  Pipeline::Result result_;
  wire::Verdict verdict_ = wire::Verdict::APPLIED;
  std::uint64_t behind_version_ = 0;
  Duration computing_{};
  float held_seconds_ = 0;
};

/// Tells the chief, through the task's agent, that a peer was lost.
Message stalled_message(const Host& host, std::uint64_t generation, const Address& peer,
                        const Fault& fault);

}  // namespace troupe
