#include "actors/net/handshake.hpp"

#include <capnp/message.h>
#include <fmt/core.h>
#include <kj/debug.h>
#include <openssl/rand.h>

#include <cstring>

#include "schema/troupe.capnp.h"

namespace troupe {
namespace {

constexpr std::uint64_t magic = 0x0a0d6570756f7274;  // "troupe\r\n"

/// Its size and its first two fields are the same in every version, so that any two can tell.
struct Greeting {
  std::uint64_t magic;
  std::uint64_t version;
  std::array<std::uint64_t, 14> hello;  ///< A flat Cap'n Proto message.
};

struct Exchange {
  Greeting dialer{};
  Greeting listener{};
  Credentials::Proof listener_proof{};
  Credentials::Proof dialer_proof{};

  /// The side keeps a proof from being played back to its maker.
  std::string transcript(char side) const {
    return side +
           std::string(bytes_of(std::span(&dialer, 1))).append(bytes_of(std::span(&listener, 1)));
  }
};
static_assert(offsetof(Exchange, listener_proof) == 2 * sizeof(Greeting));
constexpr std::size_t answer_bytes = sizeof(Greeting) + sizeof(Credentials::Proof);

struct Hello {
  Address from;
  Address to;
  std::uint64_t job_fingerprint;
  bool wants_tls;
};

Greeting write_greeting(const Hello& hello) {
  Greeting greeting{magic, wire::VERSION, {}};
  std::array<std::uint64_t, 2> nonce{};
  KJ_REQUIRE(RAND_bytes(reinterpret_cast<unsigned char*>(nonce.data()), sizeof nonce) == 1);
  capnp::FlatMessageBuilder message(
      kj::arrayPtr(reinterpret_cast<capnp::word*>(greeting.hello.data()), greeting.hello.size()));
  auto out = message.initRoot<wire::Hello>();
  out.setFromRole(static_cast<std::uint32_t>(hello.from.task.role));
  out.setFromIndex(hello.from.task.index);
  out.setFromPart(static_cast<std::uint32_t>(hello.from.part));
  out.setToRole(static_cast<std::uint32_t>(hello.to.task.role));
  out.setToIndex(hello.to.task.index);
  out.setToPart(static_cast<std::uint32_t>(hello.to.part));
  out.setJobFingerprint(hello.job_fingerprint);
  out.setNonceLow(nonce[0]);
  out.setNonceHigh(nonce[1]);
  out.setWantsTls(hello.wants_tls);
  return greeting;
}

Hello read_greeting(const Greeting& greeting) {
  const kj::ArrayPtr<const capnp::word> words(
      reinterpret_cast<const capnp::word*>(greeting.hello.data()), greeting.hello.size());
  capnp::SegmentArrayMessageReader message(kj::arrayPtr(&words, 1));
  const auto in = message.getRoot<wire::Hello>();
  return {{{static_cast<Role>(in.getFromRole()), in.getFromIndex()},
           static_cast<Part>(in.getFromPart())},
          {{static_cast<Role>(in.getToRole()), in.getToIndex()}, static_cast<Part>(in.getToPart())},
          in.getJobFingerprint(),
          in.getWantsTls()};
}

std::string judge_listener(const Exchange& exchange, const Identity& identity,
                           const Address& wanted) {
  if (exchange.listener.version != wire::VERSION) {
    return fmt::format(
        "it speaks protocol version {} and this task speaks {}; run one release of Troupe on all "
        "tasks",
        exchange.listener.version, wire::VERSION);
  }
  if (!identity.credentials.accepts(exchange.listener_proof, exchange.transcript('L'))) {
    return fmt::format(
        "it has other credentials than those in {}, so the two do not share a model_dir, or it "
        "belongs to another job. Give all tasks one folder on a shared file system",
        identity.model_dir);
  }
  const Hello theirs = read_greeting(exchange.listener);
  if (theirs.job_fingerprint != identity.job_fingerprint) {
    return "it runs a different job file, or has other --set values; give all tasks the same";
  }
  return theirs.from.task == wanted.task
             ? ""
             : "another task of the job listens there; give all tasks the same cluster";
}

}  // namespace

kj::Promise<Agreement> greet(kj::AsyncIoStream& stream, const Identity& identity,
                             const Agreement& wish) {
  auto owned = kj::heap<Exchange>();
  Exchange& exchange = *owned;
  exchange.dialer =
      write_greeting({wish.dialer, wish.listener, identity.job_fingerprint, wish.tls});
  return stream.write(&exchange.dialer, sizeof(Greeting))
      .then([&] { return stream.read(&exchange.listener, answer_bytes); })
      .then([&, agreement = wish]() mutable -> kj::Promise<Agreement> {
        if (exchange.listener.magic != magic)
          return KJ_EXCEPTION(FAILED, "something other than Troupe listens there");
        agreement.refusal = judge_listener(exchange, identity, agreement.listener);
        if (!agreement.refusal.empty()) return kj::cp(agreement);
        agreement.tls |= read_greeting(exchange.listener).wants_tls;
        exchange.dialer_proof = identity.credentials.prove(exchange.transcript('D'));
        return stream.write(exchange.dialer_proof.data(), exchange.dialer_proof.size())
            .then([agreement] { return agreement; });
      })
      .attach(kj::mv(owned));
}

kj::Promise<Agreement> answer_greeting(kj::AsyncIoStream& stream, const Identity& identity,
                                       bool wants_tls) {
  auto owned = kj::heap<Exchange>();
  Exchange& exchange = *owned;
  return stream.read(&exchange.dialer, sizeof(Greeting))
      .then([&, wants_tls] {
        KJ_REQUIRE(exchange.dialer.magic == magic);
        exchange.listener =
            write_greeting({{identity.task}, {}, identity.job_fingerprint, wants_tls});
        exchange.listener_proof = identity.credentials.prove(exchange.transcript('L'));
        return stream.write(&exchange.listener, answer_bytes);
      })
      .then([&] { return stream.read(exchange.dialer_proof.data(), exchange.dialer_proof.size()); })
      .then([&, wants_tls] {
        KJ_REQUIRE(exchange.dialer.version == wire::VERSION &&
                   identity.credentials.accepts(exchange.dialer_proof, exchange.transcript('D')));
        const Hello theirs = read_greeting(exchange.dialer);
        KJ_REQUIRE(theirs.job_fingerprint == identity.job_fingerprint &&
                   theirs.to.task == identity.task);
        return Agreement{theirs.from, theirs.to, wants_tls || theirs.wants_tls, ""};
      })
      .attach(kj::mv(owned));
}

}  // namespace troupe
