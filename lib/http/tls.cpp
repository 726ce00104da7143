#include "lib/http/tls.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <filesystem>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "lib/base/error.hpp"
#include "lib/http/certificate_error.hpp"
#include "lib/http/shared_key.hpp"
#include "lib/http/tls_session.hpp"

namespace orch::http {
namespace {

std::string take_openssl_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return describe_errno(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

void check_loaded(int result, std::string_view what, const std::string& path) {
  if (result != 1) fail(Fault::invalid, "cannot load the TLS {} {}: {}", what, path, take_openssl_error());
}

void trust_certificates(SSL_CTX* context, std::string_view pem) {
  const std::unique_ptr<BIO, void (*)(BIO*)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                    BIO_vfree);
  int count = 0;
  for (X509* next = nullptr; (next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) != nullptr;
       X509_free(next))
    count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), next);
  check_loaded(count > 0 ? 1 : 0, "authority", "that was given as text");
  ERR_clear_error();
}

// OpenSSL's own look-up finds only files that are named by a hash.
void load_authorities_in(SSL_CTX* context, const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  bool has_any = false;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code dangling;
    if (!entry->is_regular_file(dangling)) continue;
    if (SSL_CTX_load_verify_file(context, entry->path().c_str()) == 1) {
      has_any = true;
    } else if (ERR_GET_REASON(ERR_peek_last_error()) != X509_R_NO_CERTIFICATE_OR_CRL_FOUND &&
               ERR_GET_REASON(ERR_peek_error()) != EACCES) {
      check_loaded(0, "authority", entry->path());
    }
    ERR_clear_error();
  }
  if (has_any && !error) return;
  fail(Fault::invalid, "cannot load the TLS authorities in {}: {}", folder,
       error ? error.message() : "it has no certificate in PEM that this user can read");
}

void load_authorities(SSL_CTX* context, TlsContext::Side side, const TlsConfig& config) {
  // An authority that is named is trusted, though it be an intermediate one; and its issuer is not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (!config.ca_pem.empty()) return trust_certificates(context, config.ca_pem);
  if (!config.ca_file.empty()) {
    check_loaded(SSL_CTX_load_verify_file(context, config.ca_file.c_str()), "authority", config.ca_file);
  }
  if (!config.ca_path.empty()) load_authorities_in(context, config.ca_path);
  if (!config.verify_peer || !config.ca_file.empty() || !config.ca_path.empty()) return;
  if (side == TlsContext::Side::server)
    fail(Fault::invalid, "checking clients' certificates needs a ca_file");
  check_loaded(SSL_CTX_set_default_verify_paths(context), "authorities of", "this system");
}

void load_identity(SSL_CTX* context, TlsContext::Side side, const TlsConfig& config) {
  if (side == TlsContext::Side::client && config.cert_file.empty() && config.key_file.empty()) return;
  if (config.cert_file.empty() || config.key_file.empty()) {
    fail(Fault::invalid, "TLS needs both a certificate file and a key file");
  }
  // An encrypted key must fail, not ask at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  check_loaded(SSL_CTX_use_certificate_chain_file(context, config.cert_file.c_str()), "certificate",
               config.cert_file);
  check_loaded(SSL_CTX_use_PrivateKey_file(context, config.key_file.c_str(), SSL_FILETYPE_PEM), "key",
               config.key_file);
  check_loaded(SSL_CTX_check_private_key(context), "key", config.key_file);
}

// OpenSSL's own socket BIO uses write(2), which raises SIGPIPE.
const BIO_METHOD* quiet_writer() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "send");
    BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      BIO_clear_retry_flags(bio);
      const ssize_t sent = send(*static_cast<int*>(BIO_get_data(bio)), data, size, MSG_NOSIGNAL);
      if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(bio);
      return static_cast<int>(sent);
    });
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

void expect_host(SSL* ssl, const std::string& host) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return;
  SSL_set_tlsext_host_name(ssl, host.c_str());
  if (host.empty() || SSL_set1_host(ssl, host.c_str()) != 1) {
    fail(Fault::invalid, "TLS needs the server's name, and {} is none", quote(host));
  }
}

}  // namespace

TlsContext::TlsContext(Side side, const TlsConfig& config) : side_(side) { reload(config); }

void TlsContext::reload(const TlsConfig& config) {
  const bool server = side_ == Side::server;
  const std::shared_ptr<SSL_CTX> fresh(SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()),
                                       SSL_CTX_free);
  if (!fresh) fail(Fault::internal, "cannot set up TLS: {}", take_openssl_error());
  SSL_CTX_set_min_proto_version(fresh.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(fresh.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // HTTP's own framing shows a reply that was cut short. Without resumption every peer is checked afresh.
  SSL_CTX_set_options(fresh.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(fresh.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(fresh.get(), 0);
  if (config.shared_key.empty()) {
    const int demand = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(fresh.get(), config.verify_peer ? demand : SSL_VERIFY_NONE, nullptr);
    load_authorities(fresh.get(), side_, config);
    load_identity(fresh.get(), side_, config);
  } else {
    require_shared_key(fresh.get(), side_, config.shared_key);
  }

  const std::lock_guard lock(mutex_);
  context_ = fresh;
  config_ = config;
}

TlsConfig TlsContext::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

TlsSession::TlsSession(const TlsContext& context, int socket, const std::string& host)
    : socket_(socket), ssl_(nullptr, SSL_free) {
  const std::lock_guard lock(context.mutex_);
  has_shared_key_ = !context.config_.shared_key.empty();
  remedy_ = context.config_.remedy;
  ssl_.reset(SSL_new(context.context_.get()));
  BIO* writer = ssl_ ? BIO_new(quiet_writer()) : nullptr;
  if (writer == nullptr) fail(Fault::internal, "cannot set up TLS: {}", take_openssl_error());
  BIO_set_data(writer, &socket_);
  BIO_set_init(writer, 1);
  SSL_set_bio(ssl_.get(), BIO_new_socket(socket, BIO_NOCLOSE), writer);
  if (context.side_ == TlsContext::Side::server) {
    SSL_set_accept_state(ssl_.get());
    return;
  }
  SSL_set_connect_state(ssl_.get());
  if (has_shared_key_) return;
  expect_host(ssl_.get(), context.config_.server_name.empty() ? host : context.config_.server_name);
}

void TlsSession::ask_for(std::string_view protocol) {
  const std::string list = static_cast<char>(protocol.size()) + std::string(protocol);
  if (SSL_set_alpn_protos(ssl_.get(), reinterpret_cast<const unsigned char*>(list.data()), list.size()) !=
      0) {
    fail(Fault::internal, "cannot set up TLS: {}", take_openssl_error());
  }
}

IoResult TlsSession::outcome(int result, std::size_t bytes, bool is_handshake) {
  const int number = errno;
  switch (SSL_get_error(ssl_.get(), result)) {
    case SSL_ERROR_NONE: return {.bytes = bytes};
    case SSL_ERROR_WANT_READ: return {.await = POLLIN};
    case SSL_ERROR_WANT_WRITE: return {.await = POLLOUT};
    case SSL_ERROR_ZERO_RETURN: return {};
    case SSL_ERROR_SYSCALL:
      fail(Fault::unavailable, "TLS: {}", number == 0 ? "the peer hung up" : describe_errno(number));
    default: break;
  }
  const bool is_distrusted = ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  const std::string reason = take_openssl_error();
  const long verdict = SSL_get_verify_result(ssl_.get());
  std::string message = "TLS: " + reason;
  if (verdict != X509_V_OK) message.append(": ").append(X509_verify_cert_error_string(verdict));
  const bool has_remedy = has_shared_key_ ? is_handshake : verdict == X509_V_ERR_HOSTNAME_MISMATCH;
  if (has_remedy && !remedy_.empty()) message.append("; ").append(remedy_);
  if (is_distrusted) throw CertificateError(message);
  throw Error(Fault::unavailable, message);
}

bool TlsSession::is_server() const { return SSL_is_server(ssl_.get()) == 1; }

IoResult TlsSession::handshake() {
  const std::lock_guard lock(mutex_);
  ERR_clear_error();
  const IoResult io = outcome(SSL_do_handshake(ssl_.get()), 0, true);
  if (io.await == 0 && SSL_is_init_finished(ssl_.get()) != 1) {
    fail(Fault::unavailable, "TLS: the peer hung up during the handshake");
  }
  return io;
}

IoResult TlsSession::read(std::span<char> into) {
  const std::lock_guard lock(mutex_);
  ERR_clear_error();
  std::size_t count = 0;
  const int result = SSL_read_ex(ssl_.get(), into.data(), into.size(), &count);
  return outcome(result, count);
}

IoResult TlsSession::write(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  ERR_clear_error();
  std::size_t count = 0;
  const int result = SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count);
  return outcome(result, count);
}

void TlsSession::finish_writing() {
  const std::lock_guard lock(mutex_);
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

bool TlsSession::has_input() {
  const std::lock_guard lock(mutex_);
  return SSL_has_pending(ssl_.get()) == 1;
}

bool TlsSession::has_data() {
  const std::lock_guard lock(mutex_);
  ERR_clear_error();
  char first = 0;
  const int result = SSL_peek(ssl_.get(), &first, 1);
  return SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ;
}

Strings TlsSession::peer_names() {
  const std::lock_guard lock(mutex_);
  const X509* certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr || SSL_get_verify_result(ssl_.get()) != X509_V_OK) return {};
  Strings names;
  const auto add = [&names](const ASN1_STRING* text) {
    names.emplace_back(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), ASN1_STRING_length(text));
  };
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> others(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(others.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(others.get(), i);
    if (name->type == GEN_DNS) add(name->d.dNSName);
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int common = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); common >= 0) {
    add(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common)));
  }
  return names;
}

}  // namespace orch::http
