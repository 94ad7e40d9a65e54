#pragma once

#include <memory>
#include <optional>

#include "actors/sim/world.hpp"

namespace troupe {

/// Connections between simulated processes that behave as the real link's do: in order until they
/// break, and then each end finds out in its own time.
class Network {
 public:
  Network(World& world, Duration peer_timeout) : world_(world), peer_timeout_(peer_timeout) {}

  /// The link of a task's new life. It lasts as long as the network.
  Link& attach(const TaskId& task, Life& life);
  /// Ends a task's connections. What it has sent is lost in part unless it ends `gracefully`.
  void detach(const TaskId& task, bool gracefully);
  /// Breaks a task's connections, each with this chance.
  void reset(const TaskId& task, double chance);
  /// Lets nothing pass between a task and another, or all others, for a while.
  void cut(const TaskId& task, std::optional<TaskId> other, Duration length);

  /// Called as each message, other than a heartbeat, arrives.
  std::function<void()> on_delivery;
  /// May replace a message on its way.
  std::function<void(const Address& from, const Address& to, Message&)> tamper;

 private:
  struct Connection;
  class Port final : public Link {
   public:
    Port(Network& its_network, Life& its_life) : network(its_network), life(its_life) {}
    void open(Inbox& its_inbox) override { inbox = &its_inbox; }
    void introduce(const TaskId& /*task*/, const std::string& /*address*/) override {}
    void send(const Address& from, const Address& to, Message message, bool dial) override;
    void disconnect(const Address& from, const Address& to) override;

    Network& network;
    Life& life;
    Inbox* inbox = nullptr;
    std::map<std::pair<Address, Address>, std::shared_ptr<Connection>>
        connections;  // By local, peer.
    TimePoint sending_until;
    TimePoint receiving_until;
  };

  struct End {
    Address address;
    Port* port = nullptr;
    bool is_open = true;
    bool is_known = false;  ///< To its own process; a listener learns with the first message.
    TimePoint last_arrival;
  };

  struct Connection : std::array<End, 2> {
    std::size_t side_of(const Address& address) const { return front().address == address ? 0 : 1; }
  };

  struct Cut {
    TaskId task;
    std::optional<TaskId> other;
    TimePoint until;
  };

  std::shared_ptr<Connection> dial(Port& port, const Address& from, const Address& to);
  void await_acceptance(const std::shared_ptr<Connection>& connection);
  void transmit(const std::shared_ptr<Connection>& connection, std::size_t to, Message message);
  void arrive(const std::shared_ptr<Connection>& connection, std::size_t to, Message message);
  void close(const std::shared_ptr<Connection>& connection, std::size_t side, bool gracefully);
  void report_loss(const std::shared_ptr<Connection>& connection, std::size_t side, TimePoint time,
                   const char* reason);
  void time_out_if_cut(const std::shared_ptr<Connection>& connection);
  void on_thread_of(const End& end, TimePoint time, std::function<void()> action);
  TimePoint passable_at(const Connection& connection) const;
  Duration latency();

  World& world_;
  Duration peer_timeout_;
  std::deque<Port> ports_;
  std::map<TaskId, Port*> present_;
  std::vector<Cut> cuts_;
};

}  // namespace troupe
