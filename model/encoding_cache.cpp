#include "model/encoding_cache.hpp"

#include "model/error.hpp"
#include "model/graph/model.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Raise it when inference changes.
constexpr int inference_version = 2;

/// Changes with anything that could change what is inferred.
std::uint64_t key_of(const Job& job, const FileList& data) {
  std::string key = fmt::format("{} {} {} {}", inference_version, job.model.layers.empty(),
                                job.model.takes_any_width(), data.digest());
  for (const auto& [name, value] : input_signature(job)) key += fmt::format("\n{} {}", name, value);
  for (const auto& [name, value] : job.training_settings) {
    if (name.starts_with("data.")) key += fmt::format("\n{} {}", name, value);
  }
  // A signature rounds these.
  for (const Feature& feature : job.features.value_or(std::vector<Feature>())) {
    for (const auto* numbers : {&feature.mean, &feature.stddev, &feature.boundaries}) {
      key += bytes_of(std::span(*numbers));
    }
  }
  return fingerprint(key);
}

}  // namespace

EncodingCache::EncodingCache(Files& files, const Job& job, const FileList& data)
    : files_(files), path_(job.model_dir + "/encoding.cache"), key_(key_of(job, data)) {}

std::string EncodingCache::first_line(std::string_view body) const {
  return fmt::format("{:016x} {:016x}\n", key_, fingerprint(body));
}

std::optional<Encoding> EncodingCache::read() const {
  const std::string text = files_.read_all(path_).value_or("");
  const std::string body = text.substr(text.find('\n') + 1);
  if (!text.starts_with(first_line(body))) return std::nullopt;
  return Encoding::from_json(body);
}

void EncodingCache::write(const Encoding& encoding) const {
  const std::string body = encoding.to_json();
  files_.replace(path_, first_line(body) + body, false);
}

}  // namespace troupe
