#include "actors/net/network_link.hpp"

#include <fcntl.h>
#include <kj/compat/tls.h>
#include <kj/debug.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cstring>
#include <future>

#include "actors/net/channel.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Stream = kj::Own<kj::AsyncIoStream>;

constexpr Duration handshake_timeout = 10s;
/// Past this, the oldest stranger makes room for the newest.
constexpr std::size_t most_unproved_peers = 512;

bool is_on_this_host(kj::AsyncIoStream& stream) {
  sockaddr_in6 ours{};
  sockaddr_in6 theirs{};
  for (const auto& [address, query] : {std::pair(&ours, &kj::AsyncIoStream::getsockname),
                                       {&theirs, &kj::AsyncIoStream::getpeername}}) {
    kj::uint size = sizeof *address;
    (stream.*query)(reinterpret_cast<sockaddr*>(address), &size);
    address->sin6_port = 0;
  }
  sockaddr_in short_form{};
  std::memcpy(&short_form, &theirs, sizeof short_form);
  const bool loopback =
      theirs.sin6_family == AF_INET && ntohl(short_form.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
  return loopback || std::memcmp(&ours, &theirs, sizeof ours) == 0;
}

/// The kernel notices a host that has gone, however busy either end's threads are.
void tune(kj::AsyncIoStream& stream, Duration peer_timeout) {
  const auto set = [&](int level, int option, long value) {
    const int number = static_cast<int>(value);
    stream.setsockopt(level, option, &number, sizeof number);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, std::clamp<long>(peer_timeout / 3s, 1, 600));
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  // Within a host the limit could only strike a peer that is merely too busy to read.
  if (!is_on_this_host(stream)) set(IPPROTO_TCP, TCP_USER_TIMEOUT, peer_timeout / 1ms);
}

kj::Promise<kj::Own<kj::NetworkAddress>> resolve(Loop& loop, const std::string& address) {
  return kj::evalNow([&] { return loop.io().provider->getNetwork().parseAddress(address); });
}

struct Connection {
  std::vector<Message> waiting;  ///< Until the handshake is done.
  std::unique_ptr<Channel> channel;
  kj::Promise<void> life = nullptr;
};

/// What one loop's thread has to itself.
struct LoopState {
  std::map<std::pair<Address, Address>, std::shared_ptr<Connection>>
      connections;  // By local, peer.
  kj::Own<kj::ConnectionReceiver> listener;
  std::map<std::uint64_t, kj::Promise<void>> unproved;
  kj::Promise<void> accepting = nullptr;
};

class NetworkLink final : public Link {
 public:
  NetworkLink(RealPlatform& platform, BufferPool& pool, Identity identity, NetworkOptions options,
              Log log)
      : control_(platform.executor("control")),
        pool_(pool),
        identity_(std::move(identity)),
        options_(std::move(options)),
        log_(std::move(log)),
        shared_(pool, platform.random()) {}

  /// Returns why it could not, or nothing.
  std::string listen() {
    return listen_on(control_, options_.listen_address,
                     [&](kj::Own<kj::ConnectionReceiver> listener) {
                       state(control_).listener = kj::mv(listener);
                     });
  }

  void open(Inbox& inbox) override {
    inbox_ = &inbox;
    control_.post([this] { state(control_).accepting = accept_all().eagerlyEvaluate(nullptr); });
  }

  void introduce(const TaskId& task, const std::string& address) override {
    const std::lock_guard lock(mutex_);
    addresses_[task] = address;
  }

  void send(const Address& from, const Address& to, Message message, bool dial) override {
    Loop& loop = loop_of(from);
    auto& connections = state(loop).connections;
    const auto found = connections.find({from, to});
    if (found == connections.end() && !dial) return;
    Connection& connection = found != connections.end() ? *found->second : connect(loop, from, to);
    connection.channel ? connection.channel->send(message)
                       : connection.waiting.push_back(std::move(message));
    loop.serve_sockets_soon();
  }

  void disconnect(const Address& from, const Address& to) override {
    state(loop_of(from)).connections.erase({from, to});
  }

 private:
  static LoopState& state(Loop& loop) {
    if (!loop.attachment()) loop.attachment() = std::make_shared<LoopState>();
    return *static_cast<LoopState*>(loop.attachment().get());
  }

  template <class T>
  static kj::Promise<T> in_time(Loop& loop, Duration limit, kj::Promise<T> promise) {
    return promise.exclusiveJoin(loop.delay(limit).then(
        []() -> kj::Promise<T> { return KJ_EXCEPTION(OVERLOADED, "no answer in time"); }));
  }

  Loop& loop_of(const Address& local) {
    Executor* executor = inbox_->executor_of(local);
    return executor != nullptr ? static_cast<Loop&>(*executor) : control_;
  }

  bool wants_tls(kj::AsyncIoStream& stream) const {
    return options_.transport == Transport::tls || !is_on_this_host(stream);
  }

  kj::TlsContext& tls() {
    const std::lock_guard lock(mutex_);
    if (!tls_) {
      const std::string& pem = identity_.credentials.pem();
      const kj::TlsKeypair keys{kj::TlsPrivateKey(pem), kj::TlsCertificate(pem)};
      kj::TlsContext::Options settings;
      settings.useSystemTrustStore = false;
      settings.verifyClients = true;
      settings.trustedCertificates = kj::arrayPtr(&keys.certificate, 1);
      settings.defaultKeypair = keys;
      tls_ = std::make_unique<kj::TlsContext>(kj::mv(settings));
      log_(options_.listen_address + " talks to its peers over TLS");
    }
    return *tls_;
  }

  /// Registers a connection. `begin` returns its life, which ends with the fault that ended it.
  template <class Begin>
  Connection& add(Loop& loop, const Address& local, const Address& peer, Begin begin) {
    auto& slot = state(loop).connections[{local, peer}];
    if (slot) inbox_->report_loss(peer, local, {"it connected anew"});
    slot = std::make_shared<Connection>();
    slot->life =
        kj::evalLater(
            [begin = kj::mv(begin), &connection = *slot]() mutable { return begin(connection); })
            .catch_([](const kj::Exception& error) { return Fault{plain_reason(error)}; })
            .then([this, &loop, local, peer](Fault fault) {
              // A promise may not destroy itself, so the loop does that.
              loop.post(
                  [ended = std::move(state(loop).connections.extract({local, peer}).mapped())] {
                    ended->life = nullptr;
                    ended->channel.reset();
                  });
              inbox_->report_loss(peer, local, std::move(fault));
            })
            .eagerlyEvaluate(nullptr);
    return *slot;
  }

  kj::Promise<Fault> converse(Loop& loop, Connection& connection, Stream stream,
                              const Agreement& agreement, bool dialed) {
    const Address local = dialed ? agreement.dialer : agreement.listener;
    const Address peer = dialed ? agreement.listener : agreement.dialer;
    kj::Promise<Stream> secured = !agreement.tls ? kj::Promise<Stream>(kj::mv(stream))
                                  : dialed ? tls().wrapClient(kj::mv(stream), Credentials::subject)
                                           : tls().wrapServer(kj::mv(stream));
    const bool shares = !agreement.tls && options_.transport == Transport::automatic;
    return in_time(loop, 6 * handshake_timeout, kj::mv(secured))
        .then([=, this, &connection](Stream ready) {
          connection.channel =
              std::make_unique<Channel>(kj::mv(ready), pool_, shares ? &shared_ : nullptr);
          auto life = connection.channel->run(
              [=, this](Message message) { inbox_->deliver(peer, local, std::move(message)); });
          for (const Message& message : std::exchange(connection.waiting, {}))
            connection.channel->send(message);
          return life;
        })
        .then([] { return Fault{"the connection was closed"}; });
  }

  Connection& connect(Loop& loop, const Address& from, const Address& to) {
    std::unique_lock lock(mutex_);
    const std::string address = addresses_[to.task];
    lock.unlock();
    return add(loop, from, to, [=, this, &loop](Connection& connection) -> kj::Promise<Fault> {
      if (address.empty()) return Fault{"its address is not known yet"};
      auto connected = resolve(loop, address).then([](kj::Own<kj::NetworkAddress> found) {
        return found->connect().attach(kj::mv(found));
      });
      // A short limit lets a fresh try get through soon after a network has healed.
      return in_time(loop, std::min(handshake_timeout, options_.peer_timeout), kj::mv(connected))
          .then([=, this, &loop, &connection](Stream stream) {
            tune(*stream, options_.peer_timeout);
            auto agreed = in_time(loop, 6 * handshake_timeout,
                                  greet(*stream, identity_, {from, to, wants_tls(*stream), ""}));
            return agreed.then([this, &loop, &connection, owned = kj::mv(stream)](
                                   const Agreement& agreement) mutable -> kj::Promise<Fault> {
              if (!agreement.refusal.empty()) return Fault{agreement.refusal, true};
              return converse(loop, connection, kj::mv(owned), agreement, true);
            });
          });
    });
  }

  kj::Promise<void> accept_all() {
    return kj::evalNow([this] { return state(control_).listener->accept(); })
        .then([this](Stream stream) { admit(kj::mv(stream)); })
        .catch_([this](const kj::Exception&) {
          return control_.delay(10ms);
        })  // Out of descriptors, say.
        .then([this] { return accept_all(); });
  }

  void admit(Stream stream) {
    auto& unproved = state(control_).unproved;
    if (unproved.size() >= most_unproved_peers) unproved.erase(unproved.begin());
    tune(*stream, options_.peer_timeout);
    auto agreed = in_time(control_, handshake_timeout,
                          answer_greeting(*stream, identity_, wants_tls(*stream)));
    const std::uint64_t number = admitted_++;
    unproved.emplace(
        number, agreed
                    .then([this, owned = kj::mv(stream)](const Agreement& agreement) {
                      hand_over(*owned, agreement);
                    })
                    .catch_([](const kj::Exception&) {})
                    .then([this, number] {
                      control_.post([this, number] { state(control_).unproved.erase(number); });
                    })
                    .eagerlyEvaluate(nullptr));
  }

  /// Moves a proved connection to the thread of the actor that it is for.
  void hand_over(const kj::AsyncIoStream& stream, const Agreement& agreement) {
    const auto socket = std::make_shared<kj::AutoCloseFd>(
        fcntl(KJ_ASSERT_NONNULL(stream.getFd()), F_DUPFD_CLOEXEC, 0));
    Loop& loop = loop_of(agreement.listener);
    loop.post([this, &loop, socket, agreement] {
      add(loop, agreement.listener, agreement.dialer,
          [this, &loop, socket, agreement](Connection& connection) {
            return converse(loop, connection,
                            loop.io().lowLevelProvider->wrapSocketFd(kj::mv(*socket)), agreement,
                            false);
          });
      loop.serve_sockets_soon();
    });
  }

  Loop& control_;
  BufferPool& pool_;
  Identity identity_;
  NetworkOptions options_;
  Log log_;
  SharedMemory shared_;
  Inbox* inbox_ = nullptr;
  std::uint64_t admitted_ = 0;
  std::mutex mutex_;
  std::map<TaskId, std::string> addresses_;
  std::unique_ptr<kj::TlsContext> tls_;
};

}  // namespace

std::string plain_reason(const kj::Exception& error) {
  const std::string text = error.getDescription().cStr();
  if (text.find("DNS lookup failed") != std::string::npos) return "its host name does not resolve";
  const std::string first = text.substr(0, text.find(';'));
  const std::size_t call = first.rfind("): ");
  return call == std::string::npos ? text : first.substr(call + 3);
}

std::string listen_on(Loop& loop, const std::string& address,
                      FunctionRef<void(kj::Own<kj::ConnectionReceiver>)> take) {
  std::promise<std::string> outcome;
  loop.post([&] {
    loop.detach(
        resolve(loop, address)
            .then([&](kj::Own<kj::NetworkAddress> found) { take(found->listen()); })
            .then([&] { outcome.set_value(""); },
                  [&](const kj::Exception& error) { outcome.set_value(plain_reason(error)); }));
  });
  return outcome.get_future().get();
}

std::unique_ptr<Link> make_network_link(RealPlatform& platform, BufferPool& pool, Identity identity,
                                        const NetworkOptions& options, const Log& log) {
  auto link = std::make_unique<NetworkLink>(platform, pool, std::move(identity), options, log);
  const TimePoint start = platform.now();
  for (int attempt = 0;; ++attempt) {
    const std::string problem = link->listen();
    if (problem.empty()) return link;
    // A name may be on its way into the DNS. A port that is taken can only be a predecessor's.
    const bool unresolved = problem.ends_with("resolve");
    if (platform.now() - start >=
        (unresolved ? options.listen_timeout : std::min<Duration>(options.listen_timeout, 2s))) {
      throw Failure(
          "cannot listen on {}: {}. Is the task running already? If the address is not this host's "
          "own, give --listen",
          options.listen_address, problem);
    }
    if (unresolved && attempt % 100 == 0)
      log(fmt::format("waiting to listen on {}: {}", options.listen_address, problem));
    std::this_thread::sleep_for(unresolved ? 100ms : 20ms);
  }
}

}  // namespace troupe
