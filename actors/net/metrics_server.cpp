#include "actors/net/metrics_server.hpp"

#include <kj/compat/http.h>

#include <algorithm>
#include <future>

#include "actors/net/network_link.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

class MetricsService final : public kj::HttpService {
 public:
  MetricsService(kj::Timer& timer, kj::Own<kj::ConnectionReceiver> listener,
                 std::function<std::string()> metrics)
      : metrics_(std::move(metrics)),
        listener_(kj::mv(listener)),
        server_(timer, headers_, *this) {}

  kj::Promise<void> serve() { return server_.listenHttp(*listener_); }

  kj::Promise<void> request(kj::HttpMethod /*method*/, kj::StringPtr url,
                            const kj::HttpHeaders& /*headers*/, kj::AsyncInputStream& /*body*/,
                            Response& response) override {
    if (url != "/metrics" && url != "/healthz")
      return response.sendError(404, "Not Found", headers_);
    auto text = kj::heap<std::string>(url == "/metrics" ? metrics_() : "ok\n");
    kj::HttpHeaders headers(headers_);
    headers.set(kj::HttpHeaderId::CONTENT_TYPE, "text/plain; version=0.0.4");
    auto body = response.send(200, "OK", headers, text->size());
    auto written = body->write(text->data(), text->size());
    return written.attach(kj::mv(body), kj::mv(text));
  }

 private:
  std::function<std::string()> metrics_;
  kj::HttpHeaderTable headers_;
  kj::Own<kj::ConnectionReceiver> listener_;
  kj::HttpServer server_;
};

}  // namespace

std::string prometheus_text(const JobStatus& status) {
  std::vector<Gauge> gauges = status.task_gauges();
  for (const WorkerStatus& worker : status.workers)
    gauges.push_back({"worker_present", worker.name, worker.present ? 1.0 : 0.0});
  for (const PsStatus& server : status.ps)
    gauges.push_back({"ps_present", server.name, server.present ? 1.0 : 0.0});
  gauges.insert(gauges.end(), {{"global_step", "", static_cast<double>(status.step)},
                               {"examples", "", static_cast<double>(status.examples)},
                               {"examples_per_second", "", status.examples_per_sec},
                               {"loss", "", status.loss}});
  std::ranges::stable_sort(gauges, {}, &Gauge::name);
  std::string text;
  for (std::string last; const Gauge& gauge : gauges) {
    if (std::exchange(last, gauge.name) != gauge.name)
      text += fmt::format("# TYPE troupe_{} gauge\n", gauge.name);
    text += fmt::format("troupe_{}{} {}\n", gauge.name,
                        gauge.task.empty() ? "" : "{task=" + json_string(gauge.task) + "}",
                        gauge.value);
  }
  return text;
}

void serve_metrics(Loop& loop, const std::string& address, std::function<std::string()> metrics) {
  const std::string problem =
      listen_on(loop, address, [&](kj::Own<kj::ConnectionReceiver> listener) {
        auto service = kj::heap<MetricsService>(loop.io().provider->getTimer(), kj::mv(listener),
                                                std::move(metrics));
        auto serving = service->serve();
        loop.detach(serving.attach(kj::mv(service)));
      });
  if (!problem.empty()) throw Failure("--metrics-port: cannot listen on {}: {}", address, problem);
}

}  // namespace troupe
