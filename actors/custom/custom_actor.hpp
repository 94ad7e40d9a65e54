#pragma once

#include <capnp/any.h>
#include <capnp/generated-header-support.h>

#include <chrono>
#include <optional>
#include <vector>

#include "actors/custom/hook.hpp"

namespace troupe {

class CustomMember;
class Files;

/// A task, by its name in TF_CONFIG.
struct Peer {
  std::string role;
  std::uint32_t index = 0;

  auto operator<=>(const Peer&) const = default;
};

/// A message of the user's own Cap'n Proto schema. It lasts until the handler returns.
struct Letter {
  Peer from;
  std::uint64_t type_id;
  capnp::AnyPointer::Reader body;

  /// Nothing if it is of another type.
  template <class Struct>
  std::optional<typename Struct::Reader> as() const {
    return type_id == capnp::typeId<Struct>() ? std::optional(body.getAs<Struct>()) : std::nullopt;
  }
};

/// Variables by name, each in row order.
using Variables = std::map<std::string, std::vector<float>>;

/// A user's own member of the cluster. Troupe runs it as a CAF actor: one handler at a time, the
/// same in one process, across processes and in the simulator. An exception from a handler fails
/// the job.
class CustomActor : public Hook {
 public:
  /// It has joined, and the ps hold the model. Call nothing below before this.
  virtual void on_start() {}
  virtual void on_letter(const Letter& /*letter*/) {}
  /// Training and the last evaluation are done. The job ends once its pulls have been answered.
  virtual void on_end() {}

  Peer self() const;
  /// The tasks of a role that are present now.
  std::vector<Peer> find(const std::string& role) const;

  /// To another task's custom actor. Letters arrive in order; one to an absent task is dropped.
  template <class Struct, class Fill>
  void send(const Peer& to, Fill fill) {
    send_any(to, capnp::typeId<Struct>(),
             [&](capnp::AnyPointer::Builder body) { fill(body.initAs<Struct>()); });
  }

  /// Fetches the layers' variables that match a pattern, as in `warm_start.variables`. If a ps is
  /// lost, the answer comes once it is back.
  void pull(const std::string& pattern, std::function<void(const Variables&)> then);
  /// The same for rows of an embedding or linear table, one after another.
  void pull_rows(const std::string& variable, std::vector<std::uint64_t> ids,
                 std::function<void(const std::vector<float>&)> then);
  /// Has the optimizer apply gradients to layers' variables, outside the count of steps. This and
  /// `assign` are made at most once, and make a sync job depend on timing.
  void push(const Variables& gradients);
  void assign(const Variables& values);

  void after(std::chrono::nanoseconds delay, std::function<void()> handler);
  void log(const std::string& line) const;
  /// The file system of model_dir, which the simulator replaces.
  Files& files() const;
  const std::string& model_dir() const;

  /// For <troupe/caf.hpp>.
  CustomMember& member() const { return *member_; }

 private:
  friend class CustomMember;

  void send_any(const Peer& to, std::uint64_t type_id,
                const std::function<void(capnp::AnyPointer::Builder)>& fill);

  CustomMember* member_ = nullptr;
};

}  // namespace troupe
