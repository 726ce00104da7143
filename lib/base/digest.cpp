#include "lib/base/digest.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace orch {

Hasher::Hasher(const std::string& algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Finding it takes locks and several times as long as hashing a node's secret, which every call needs.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  const EVP_MD* method = algorithm == "sha256" ? sha256 : EVP_get_digestbyname(algorithm.c_str());
  if (!context_ || method == nullptr || EVP_DigestInit_ex(context_.get(), method, nullptr) != 1) {
    fail(Fault::unsupported, "this system's OpenSSL does not offer the hash {}", quote(algorithm));
  }
}

void Hasher::add(std::string_view bytes) {
  if (EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) != 1)
    fail(Fault::internal, "hashing failed");
}

std::string Hasher::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  if (EVP_DigestFinal_ex(context_.get(), bytes.data(), &size) != 1) fail(Fault::internal, "hashing failed");
  return {bytes.begin(), bytes.begin() + size};
}

std::string digest(const std::string& algorithm, std::string_view bytes) {
  Hasher hasher(algorithm);
  hasher.add(bytes);
  return hasher.finish();
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string code(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
           reinterpret_cast<unsigned char*>(code.data()), nullptr) == nullptr) {
    fail(Fault::internal, "cannot compute an HMAC");
  }
  return code;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace orch
