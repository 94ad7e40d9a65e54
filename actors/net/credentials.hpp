#pragma once

#include <array>
#include <string>

#include "model/files/files.hpp"

namespace troupe {

/// The secret of one job: a key and a certificate signed by it. Whoever can read them in model_dir
/// belongs to the job.
class Credentials {
 public:
  /// The name in the certificate.
  static constexpr const char* subject = "troupe";
  using Proof = std::array<unsigned char, 32>;

  /// The first task to get here makes them.
  Credentials(Files& files, const std::string& model_dir);

  const std::string& pem() const { return pem_; }
  /// Shows that the sender of `transcript` holds the secret.
  Proof prove(std::string_view transcript) const;
  bool accepts(const Proof& proof, std::string_view transcript) const;

 private:
  std::string pem_;
};

}  // namespace troupe
