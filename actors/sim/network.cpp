#include "actors/sim/network.hpp"

#include <algorithm>
#include <utility>

namespace troupe {
namespace {

/// Packets of different connections interleave, so a small message waits behind no large one.
constexpr std::size_t most_unqueued_bytes = 1500;

}  // namespace

Link& Network::attach(const TaskId& task, Life& life) {
  return *(present_[task] = &ports_.emplace_back(*this, life));
}

void Network::detach(const TaskId& task, bool gracefully) {
  Port& port = *present_.extract(task).mapped();
  for (const auto& [ends, connection] : std::exchange(port.connections, {}))
    close(connection, connection->side_of(ends.first), gracefully);
}

void Network::reset(const TaskId& task, double chance) {
  if (!present_.contains(task)) return;
  for (const auto& entry : present_[task]->connections) {
    if (world_.chance() >= chance) continue;
    for (const std::size_t side : {0, 1})
      report_loss(entry.second, side, world_.now() + 10 * latency(), "Connection reset by peer");
  }
}

void Network::cut(const TaskId& task, std::optional<TaskId> other, Duration length) {
  std::erase_if(cuts_, [&](const Cut& old) { return old.until <= world_.now(); });
  cuts_.push_back({task, other, world_.now() + length});
  if (!present_.contains(task)) return;
  for (const auto& entry : present_[task]->connections) time_out_if_cut(entry.second);
}

TimePoint Network::passable_at(const Connection& connection) const {
  TimePoint time = world_.now();
  for (const Cut& cut : cuts_) {
    for (const std::size_t side : {0, 1}) {
      const TaskId& far = connection[1 - side].address.task;
      if (connection[side].address.task == cut.task && cut.other.value_or(far) == far)
        time = std::max(time, cut.until);
    }
  }
  return time;
}

void Network::time_out_if_cut(const std::shared_ptr<Connection>& connection) {
  if (passable_at(*connection) - world_.now() <= peer_timeout_) return;
  for (const std::size_t side : {0, 1})
    report_loss(connection, side, world_.now() + peer_timeout_ + latency(), "Connection timed out");
}

Duration Network::latency() {
  return from_seconds(world_.costs.latency_seconds * (0.5 + world_.chance()));
}

void Network::on_thread_of(const End& end, TimePoint time, std::function<void()> action) {
  if (end.port == nullptr || !end.port->life.is_alive()) return;
  Executor* thread = end.port->inbox->executor_of(end.address);
  (thread != nullptr ? *thread : end.port->life.executor("control"))
      .post_after(time - world_.now(), std::move(action));
}

void Network::report_loss(const std::shared_ptr<Connection>& connection, std::size_t side,
                          TimePoint time, const char* reason) {
  on_thread_of((*connection)[side], time, [connection, side, reason] {
    End& end = (*connection)[side];
    const Address& peer = (*connection)[1 - side].address;
    if (!std::exchange(end.is_open, false) || !end.is_known) return;
    end.port->connections.erase({end.address, peer});
    end.port->inbox->report_loss(peer, end.address, {reason});
  });
}

void Network::close(const std::shared_ptr<Connection>& connection, std::size_t side,
                    bool gracefully) {
  (*connection)[side].is_open = false;
  const TimePoint noticed = passable_at(*connection) + latency();
  report_loss(connection, 1 - side,
              gracefully ? std::max(noticed, (*connection)[1 - side].last_arrival) : noticed,
              "the connection was closed");
}

void Network::Port::disconnect(const Address& from, const Address& to) {
  if (const auto entry = connections.extract({from, to}))
    network.close(entry.mapped(), entry.mapped()->side_of(from), false);
}

std::shared_ptr<Network::Connection> Network::dial(Port& port, const Address& from,
                                                   const Address& to) {
  Port* listener = present_.contains(to.task) ? present_[to.task] : nullptr;
  auto connection = std::make_shared<Connection>();
  connection->front() = {from, &port, true, true};
  connection->back() = {to, listener, true, false, world_.now() + 4 * latency()};  // The handshake.
  if (listener == nullptr)
    report_loss(connection, 0, passable_at(*connection) + 2 * latency(), "Connection refused");
  time_out_if_cut(connection);
  // A listener that dies before it learns of the connection closes it all the same.
  world_.at(std::max(connection->back().last_arrival, passable_at(*connection)),
            [this, connection] { await_acceptance(connection); });
  return port.connections[{from, to}] = connection;
}

void Network::await_acceptance(const std::shared_ptr<Connection>& connection) {
  const End& listener = connection->back();
  if (listener.port == nullptr || listener.is_known || !connection->front().is_open) return;
  if (!listener.port->life.is_alive()) return close(connection, 1, false);
  world_.at(world_.now() + peer_timeout_ / 100,
            [this, connection] { await_acceptance(connection); });
}

void Network::Port::send(const Address& from, const Address& to, Message message, bool dial) {
  const auto found = connections.find({from, to});
  if (!life.is_alive() || (found == connections.end() && !dial)) return;
  const auto connection =
      found != connections.end() ? found->second : network.dial(*this, from, to);
  if (network.tamper) network.tamper(from, to, message);
  network.transmit(connection, connection->side_of(to), std::move(message));
}

void Network::transmit(const std::shared_ptr<Connection>& connection, std::size_t to,
                       Message message) {
  const Costs& costs = world_.costs;
  Port& sender = *(*connection)[1 - to].port;
  End& end = (*connection)[to];
  const auto bytes = static_cast<double>(message.bytes());
  const double handling = costs.seconds_per_message + bytes * costs.seconds_per_byte;
  sender.life.spend(handling);
  if (end.port == nullptr) return;
  TimePoint arrival = passable_at(*connection);
  if (message.bytes() > most_unqueued_bytes) {
    const Duration on_wire = from_seconds(bytes / costs.bytes_per_second);
    sender.sending_until = std::max(sender.sending_until, world_.now()) + on_wire;
    // Booked from the end of a long step, the receiver's wire would stand idle until then.
    end.port->receiving_until = std::max(end.port->receiving_until, world_.common_time()) + on_wire;
    arrival = std::max({arrival, sender.sending_until, end.port->receiving_until});
  }
  end.last_arrival = std::max(end.last_arrival, arrival + latency());
  on_thread_of(end, end.last_arrival,
               [this, connection, to, handling, sent = std::move(message)]() mutable {
                 (*connection)[to].port->life.spend(handling);
                 arrive(connection, to, std::move(sent));
               });
}

void Network::arrive(const std::shared_ptr<Connection>& connection, std::size_t to,
                     Message message) {
  End& end = (*connection)[to];
  const End& far = (*connection)[1 - to];
  // No handshake gets through for a dialer that has given up.
  if (!end.is_open || (!end.is_known && !far.is_open)) return;
  if (!std::exchange(end.is_known, true)) {
    if (const auto old =
            std::exchange(end.port->connections[{end.address, far.address}], connection)) {
      close(old, old->side_of(end.address), false);
      end.port->inbox->report_loss(far.address, end.address, {"it connected anew"});
    }
  }
  const auto kind = message.root().which();
  world_.trace.mix(world_.now().time_since_epoch().count() + kind);
  end.port->inbox->deliver(far.address, end.address, std::move(message));
  if (kind != wire::Message::HEARTBEAT && kind != wire::Message::LOAD && on_delivery) on_delivery();
}

}  // namespace troupe
