#pragma once

#include <memory>

#include "actors/net/handshake.hpp"
#include "actors/net/loop.hpp"
#include "model/error.hpp"

namespace troupe {

enum class Transport : std::uint8_t {
  automatic,  ///< Shared memory within a host, TLS between hosts.
  tcp,        ///< No shared memory.
  tls,        ///< TLS within a host too.
};

struct NetworkOptions {
  std::string listen_address;
  Transport transport = Transport::automatic;
  Duration peer_timeout{};    ///< After which a host that answers no packets is lost.
  Duration listen_timeout{};  ///< A name may take a while to resolve, and a port to come free.
};

/// The link over TCP. The constructor starts listening, and throws if it cannot. Stop the platform
/// before destroying the link.
std::unique_ptr<Link> make_network_link(RealPlatform& platform, BufferPool& pool, Identity identity,
                                        const NetworkOptions& options, const Log& log);

/// Calls `take` on the loop's thread, and waits for that. Returns why it could not, or nothing.
std::string listen_on(Loop& loop, const std::string& address,
                      FunctionRef<void(kj::Own<kj::ConnectionReceiver>)> take);

/// "Connection refused", out of all that KJ says about it.
std::string plain_reason(const kj::Exception& error);

}  // namespace troupe
