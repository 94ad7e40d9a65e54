// Round trips a second between two processes, with a tensor each way: a push that a ps applies by
// SGD and answers, or a bare TCP echo. Usage: bench_round_trips echo|auto|tcp|tls BYTES SECONDS

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <iostream>

#include "actors/net/network_link.hpp"
#include "actors/ps/store.hpp"
#include "actors/runtime/host.hpp"
#include "apps/supervisor.hpp"
#include "model/job/registry.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Address client_address{{Role::chief, 0}, Part::worker};
constexpr Address server_address{{Role::ps, 0}, Part::ps};

/// Counts trips after a warm-up.
struct Stopwatch {
  double seconds;
  Clock::time_point began = Clock::now() + std::chrono::milliseconds(300);
  double trips = -1;

  /// Returns the rate once the time is up.
  std::optional<double> lap() {
    const auto now = Clock::now();
    if (now < began) return std::nullopt;
    if (++trips == 0) began = now;
    return to_seconds(now - began) > seconds ? std::optional(trips / to_seconds(now - began))
                                             : std::nullopt;
  }
};

bool fork_server() {
  const bool is_server = fork() == 0;
  if (is_server) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return is_server;
}

double echo(std::size_t bytes, double seconds) {
  sockaddr_in place{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, address, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, address, &size) != 0)
    throw Failure("cannot listen");
  const bool is_server = fork_server();
  const int peer = is_server ? accept(listener, nullptr, nullptr) : socket(AF_INET, SOCK_STREAM, 0);
  const int yes = 1;
  if ((!is_server && connect(peer, address, size) != 0) ||
      setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0)
    throw Failure("cannot connect");
  const Buffer data = Buffer::zeroed(bytes);
  const auto take = [&] {
    return std::cmp_equal(recv(peer, data.data(), bytes, MSG_WAITALL), bytes);
  };
  const auto give = [&] {
    return std::cmp_equal(send(peer, data.data(), bytes, MSG_NOSIGNAL), bytes);
  };
  while (is_server) {
    if (!take() || !give()) _exit(0);
  }
  for (Stopwatch watch{seconds}; give() && take();) {
    if (const auto rate = watch.lap()) return *rate;
  }
  throw Failure("the echo broke off");
}

class Server final : public Actor {
 public:
  Server(Host& host, const Model& model)
      : Actor(host, server_address),
        store_(std::make_unique<Shard>(model, 0, 1, Upkeep{true}, pool(),
                                       host.team("ps", available_cores())),
               {Lane()}, 0, host.platform(), pool()) {}

  void receive(const Address& from, const Message& message) override {
    store_.push(from, message,
                [this](const Address& to, Message values) { reply(to, std::move(values)); });
  }

 private:
  Store store_;
};

class Client final : public Actor {
 public:
  Client(Host& host, std::size_t bytes, double seconds, std::promise<double>& rate)
      : Actor(host, client_address), gradient_(pool().take(bytes)), watch_{seconds}, rate_(rate) {
    std::ranges::fill(gradient_.as<float>(), 1e-3F);
  }

  void start() override {
    MessageBuilder message(pool());
    auto push = message->initPush();
    push.setScale(1);
    auto batch = push.initBatch();
    batch.setCount(count_);
    batch.setRows(1);
    batch.setWantsValues(true);
    to_wire(Lane(), batch.initAfter());
    to_wire(message, 0, gradient_, push.initSlices(1)[0]);
    send(server_address, message.finish());
  }

  void receive(const Address& /*from*/, const Message& message) override {
    const auto values = message.root().getValues();
    if (values.getVersion() != ++count_ ||
        values.getSlices()[0].getData().size() != gradient_.bytes())
      std::abort();
    const auto rate = watch_.lap();
    rate ? rate_.set_value(*rate) : soon([this] { start(); });
  }

  void on_loss(const Address& /*peer*/, const Fault& /*fault*/) override {
    if (count_ == 0) after(std::chrono::milliseconds(20), [this] { start(); });
  }

 private:
  Buffer gradient_;
  Stopwatch watch_;
  std::promise<double>& rate_;
  std::uint64_t count_ = 0;
};

double push_and_pull(Transport transport, std::size_t bytes, double seconds) {
  const std::string folder =
      std::filesystem::temp_directory_path() / ("troupe-bench-" + disk().unique_word());
  const Credentials credentials(disk(), folder);
  disk().remove(folder);
  const std::array<ReservedPort, 2> ports;
  const bool is_server = fork_server();
  const Log log = [](std::string_view line) { std::cerr << line << '\n'; };
  const std::string job =
      "{data: {train: none, label: y}, optimizer: {type: sgd}, train: {batch_size: 1}, model: "
      "{layers: [{type: dense, units: 1, bias: false}]}}";
  Workspace workspace(
      read_job(parse_settings(job, "job"), std::make_shared<Registry>(Registry::built_in())),
      disk(), log);
  const Model model(
      workspace.job(),
      {.array_shape = {static_cast<std::int64_t>(bytes / sizeof(float))}, .labels = {{"y"}}});
  const Cluster cluster = Cluster::of_size(1, 1);
  BufferPool pool(transport == Transport::automatic);
  RealPlatform platform;
  const auto link = make_network_link(
      platform, pool, {(is_server ? server_address : client_address).task, 0, credentials, folder},
      {ports[is_server ? 0 : 1].address(), transport, std::chrono::seconds(10)}, log);
  Host host(
      {make_actor_system(), platform, link.get(), pool, workspace, cluster, {}, log, nullptr});
  host.introduce(server_address.task, ports[0].address());
  std::promise<double> rate;
  host.spawn(is_server ? std::unique_ptr<Actor>(std::make_unique<Server>(host, model))
                       : std::make_unique<Client>(host, bytes, seconds, rate),
             {"bench"});
  host.start();
  const double result = rate.get_future().get();
  platform.stop();
  return result;
}

}  // namespace
}  // namespace troupe

int main(int argc, char** argv) try {
  using namespace troupe;
  if (argc != 4) throw InputError("usage: bench_round_trips echo|auto|tcp|tls BYTES SECONDS");
  const std::string kind = argv[1];
  const std::size_t bytes = std::stoul(argv[2]);
  const double seconds = std::stod(argv[3]);
  const Transport transport = kind == "tcp"   ? Transport::tcp
                              : kind == "tls" ? Transport::tls
                                              : Transport::automatic;
  std::cout << fmt::format(
      "{:.1f}\n", kind == "echo" ? echo(bytes, seconds) : push_and_pull(transport, bytes, seconds));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
