#pragma once

#include <caf/actor_system.hpp>

#include "actors/custom/custom_member.hpp"
#include "actors/runtime/host.hpp"
#include "actors/runtime/pinned_actor.hpp"

namespace troupe {

/// Spawns a plain CAF actor on a custom actor's own thread, real or simulated, so that its handlers
/// may call that actor directly. `definition` takes the CAF actor and returns its behaviour. For
/// delays use `CustomActor::after`, since CAF's clock is not the simulator's.
inline caf::actor spawn_beside(CustomActor& owner, PinnedActor::Definition definition) {
  CustomMember& member = owner.member();
  caf::actor_system& system = member.host().system();
  const auto unit =
      std::make_shared<ExecutorUnit>(system, *member.host().executor_of(member.self()));
  member.keep(unit);
  return system.spawn<PinnedActor, caf::hidden + caf::lazy_init>(unit.get(), false,
                                                                 std::move(definition));
}

}  // namespace troupe
