// With pinned_actor.hpp, this file has all that depends on the release of CAF.

#include "actors/runtime/mailbox.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>

#include "actors/runtime/pinned_actor.hpp"

namespace troupe {
namespace {

struct Delivery {
  Address from;
  Message message;
};

struct Call {
  std::function<void()> handler;
};

}  // namespace
}  // namespace troupe

// They never leave the process as CAF messages, so they need no serializer.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Delivery)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Call)

namespace troupe {
namespace {

/// An exception that left a handler would kill the CAF actor.
template <class Handler>
void guard(Actor& actor, const Log& log, Handler handler) {
  try {
    handler();
  } catch (const ProtocolError& error) {
    log(std::string("dropped a message in which ") + error.what());
  } catch (const kj::Exception& error) {
    log(std::string("dropped a malformed message: ") + error.getDescription().cStr());
  } catch (const std::exception& error) {
    actor.fail(exit_code_for(error), reason_of(std::current_exception()));
  }
}

}  // namespace

std::shared_ptr<caf::actor_system> make_actor_system() {
  struct Owner {
    static caf::actor_system_config& configure(caf::actor_system_config& config) {
      return config.set("scheduler.policy", caf::atom("sharing")).set("scheduler.max-threads", 1);
    }
    caf::actor_system_config config;
    caf::actor_system system{configure(config)};
  };
  const auto owner = std::make_shared<Owner>();
  return {owner, &owner->system};
}

struct Mailbox::State {
  template <class Content>
  void post(Content content, caf::execution_unit* sender) const {
    handle->enqueue(
        caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, std::move(content)), sender);
  }

  ExecutorUnit unit;
  caf::actor handle;
};

Mailbox::Mailbox(caf::actor_system& system, Executor& executor, Actor& actor, bool floats, Log log)
    : executor_(executor), state_(std::make_unique<State>(State{{system, executor}, {}})) {
  const auto definition = [&actor,
                           report = std::move(log)](caf::event_based_actor*) -> caf::behavior {
    return {[&actor, report](Delivery& delivery) {
              // Moving it out lets its tensors go when the handler is done with them.
              guard(actor, report,
                    [&] { actor.receive(delivery.from, Message(std::move(delivery.message))); });
            },
            [&actor, report](Call& call) { guard(actor, report, call.handler); }};
  };
  state_->handle =
      system.spawn<PinnedActor, caf::hidden + caf::lazy_init>(&state_->unit, floats, definition);
}

Mailbox::~Mailbox() = default;

void Mailbox::deliver(const Address& from, Message message, const Mailbox* sender) const {
  state_->post(Delivery{from, std::move(message)},
               sender != nullptr ? &sender->state_->unit : nullptr);
}

void Mailbox::call(std::function<void()> handler) const {
  state_->post(Call{std::move(handler)}, nullptr);
}

}  // namespace troupe

#ifdef __SANITIZE_THREAD__
/// The sanitizer sees what these libraries allocate and free, but not the atomics that order it.
extern "C" const char* __tsan_default_suppressions() {
  return "# CAF ends its own service actors.\n"
         "race:caf::monitorable_actor::cleanup\n"
         "race:caf::scheduled_actor::~scheduled_actor\n"
         "race:std::_Hashtable<caf::group\n"
         "# KJ fills a static table.\n"
         "race:kj::_::CidrRange\n"
         "# libstdc++ frees an exception that two threads have held.\n"
         "race:std::__exception_ptr::exception_ptr::_M_release\n";
}
#endif
