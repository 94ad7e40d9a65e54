#include "actors/net/credentials.hpp"

#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "model/error.hpp"

namespace troupe {
namespace {

std::string generate_pem() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  X509* made = certificate.get();
  const auto* subject = reinterpret_cast<const unsigned char*>(Credentials::subject);
  // It holds for all time, so that neither a skewed clock nor a long job can break it.
  const bool fine =
      key && certificate && text && X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(made), 1) == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "19700101000000Z") == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, subject, -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(made)) == 1 &&
      X509_set_pubkey(made, key.get()) == 1 && X509_sign(made, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(text.get(), made) == 1 &&
      PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!fine) throw Failure("OpenSSL could not make the job's credentials");
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

}  // namespace

Credentials::Credentials(Files& files, const std::string& model_dir) {
  const std::string path = model_dir + "/credentials.pem";
  if (!files.open(path)) {
    const std::string temporary = path + ".tmp-" + files.unique_word();
    const auto file = files.create(temporary, Files::Access::owner_only);
    file->append(generate_pem());
    file->sync();
    files.rename_if_absent(temporary, path);
  }
  pem_ = files.read_all(path).value_or("");
  if (!pem_.ends_with("-----END PRIVATE KEY-----\n")) {
    throw Failure("{} is damaged; stop all tasks, remove it and start them again", path);
  }
}

Credentials::Proof Credentials::prove(std::string_view transcript) const {
  Proof proof{};
  if (HMAC(EVP_sha256(), pem_.data(), static_cast<int>(pem_.size()),
           reinterpret_cast<const unsigned char*>(transcript.data()), transcript.size(),
           proof.data(), nullptr) == nullptr) {
    throw Failure("OpenSSL could not compute an HMAC");
  }
  return proof;
}

bool Credentials::accepts(const Proof& proof, std::string_view transcript) const {
  return CRYPTO_memcmp(proof.data(), prove(transcript).data(), proof.size()) == 0;
}

}  // namespace troupe
