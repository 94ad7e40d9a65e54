#pragma once

#include <exception>

#include "actors/runtime/platform.hpp"
#include "model/error.hpp"

namespace troupe {

class Host;

/// The state and behaviour of an actor, free of the actor library. Its host runs it as a CAF actor,
/// one handler at a time.
///
/// A handler that throws a ProtocolError or meets a malformed message drops that message. Any other
/// exception is a lasting fault, which goes to `fail`.
class Actor {
 public:
  Actor(Host& host, const Address& self) : host_(host), self_(self) {}
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  const Address& self() const { return self_; }

  virtual void start() {}
  virtual void receive(const Address& from, const Message& message) = 0;
  virtual void on_loss(const Address& /*peer*/, const Fault& /*fault*/) {}
  /// The process has been told to stop, and is to exit with this code.
  virtual void on_interrupt(int /*exit_code*/) {}
  /// By default it tells its task's agent, which ends the job.
  virtual void fail(int exit_code, const std::string& reason);

  // For the actor and the parts that it is made of.
  Host& host() const { return host_; }
  TimePoint now() const;
  BufferPool& pool() const;
  void log(const std::string& line) const;
  Log logger() const {
    return [this](std::string_view line) { log(std::string(line)); };
  }

  /// Connects if need be. Of two actors, only one ever does: the other replies.
  void send(const Address& to, Message message) const;
  void reply(const Address& to, Message message) const;
  void disconnect(const Address& peer) const;

  /// Builds a message with `fill`.
  template <class Fill>
  Message make(Fill fill) const {
    MessageBuilder message(pool());
    fill(*message.operator->());
    return message.finish();
  }

  Message failed_message(int exit_code, const std::string& reason) const;

  /// These run later as handlers of this actor.
  void soon(std::function<void()> handler) const;
  void after(Duration delay, std::function<void()> handler) const;
  /// Runs `work` off the actor's thread, then `done` with what it threw, if anything.
  void offload(std::function<void()> work, std::function<void(std::exception_ptr)> done) const;

 private:
  Host& host_;
  Address self_;
};

/// The text of an exception.
std::string reason_of(const std::exception_ptr& error);

}  // namespace troupe
