#include "actors/runtime/actor.hpp"

#include "actors/runtime/host.hpp"

namespace troupe {

TimePoint Actor::now() const { return host_.platform().now(); }

BufferPool& Actor::pool() const { return host_.pool(); }

void Actor::log(const std::string& line) const { host_.log(self_.task, line); }

void Actor::send(const Address& to, Message message) const {
  host_.route(self_, to, std::move(message), true);
}

void Actor::reply(const Address& to, Message message) const {
  host_.route(self_, to, std::move(message), false);
}

void Actor::disconnect(const Address& peer) const { host_.disconnect(self_, peer); }

void Actor::fail(int exit_code, const std::string& reason) {
  const Part member = self_.part >= Part::first_segment ? Part::worker : self_.part;
  send({self_.task, agent_of(member)}, failed_message(exit_code, reason));
}

Message Actor::failed_message(int exit_code, const std::string& reason) const {
  return make([&](wire::Message::Builder message) {
    auto ending = message.initFailed();
    ending.setExitCode(static_cast<std::uint8_t>(exit_code));
    ending.setReason(reason);
  });
}

void Actor::soon(std::function<void()> handler) const { host_.call(self_, std::move(handler)); }

void Actor::after(Duration delay, std::function<void()> handler) const {
  host_.executor_of(self_)->post_after(
      delay, [&host = host_, self = self_, due = std::move(handler)]() mutable {
        host.call(self, std::move(due));
      });
}

void Actor::offload(std::function<void()> work,
                    std::function<void(std::exception_ptr)> done) const {
  host_.platform().offload(
      [&host = host_, self = self_, job = std::move(work), then = std::move(done)]() mutable {
        std::exception_ptr error;
        try {
          job();
        } catch (...) {
          error = std::current_exception();
        }
        job = nullptr;  // What it holds must not die on this thread while the actor goes on.
        host.call(self, [error, handler = std::move(then)] { handler(error); });
      });
}

std::string reason_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory; lower `train.batch_size`, or add ps to spread the variables";
  } catch (const kj::Exception& problem) {
    return problem.getDescription().cStr();
  } catch (const std::exception& problem) {
    return problem.what();
  } catch (...) {
    return "an unknown exception";
  }
}

}  // namespace troupe
