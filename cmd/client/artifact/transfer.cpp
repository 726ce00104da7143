#include "cmd/client/artifact/transfer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include "drivers/process/command.hpp"
#include "lib/base/digest.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/version.hpp"
#include "lib/http/client.hpp"

namespace orch::client::artifact {
namespace {

constexpr int most_redirects = 10;
constexpr Duration longest_silence = 2min;
constexpr std::int64_t largest_checksum_file = 16 << 20;

Duration or_forever(Duration limit) { return limit > 0s ? limit : Duration::max(); }

http::Url web_url(http::Url url) {
  if (url.scheme != "http" && url.scheme != "https")
    fail(Fault::invalid, "it leads to a URL that is not http or https");
  return url;
}

http::Reply send(const http::Client& server, const http::Request& request) {
  try {
    return server.open(request);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("certificate verify failed") == std::string_view::npos) throw;
    fail(
        Fault::unavailable,
        "{}; the node must trust the certificate's authority, and the URL name its host, unless the artifact "
        "has insecure = true",
        error.what());
  }
}

// The artifact's headers go to the server that it names, and not to another that this redirects to.
http::Reply open_url(const Transfer& transfer, const std::string& address) {
  http::ClientOptions options{
      .headers = {{"User-Agent", fmt::format("orch/{}", version)}},
      .timeout = std::min(longest_silence, or_forever(transfer.limits.http_read_timeout))};
  if (transfer.insecure) {
    options.tls = std::make_shared<http::TlsContext>(http::TlsContext::Side::client,
                                                     http::TlsConfig{.verify_peer = false});
  }
  const http::Url home = http::Url::parse(transfer.source.url);
  http::Url url = web_url(http::Url::parse(address));
  for (int hop = 0; hop <= most_redirects; ++hop) {
    http::Request request{.target = url.target, .stop = transfer.stop};
    if (url.origin() == home.origin()) {
      for (const auto& [name, value] : transfer.headers) request.headers.add(name, value);
      if (url.user_info.empty()) url.user_info = home.user_info;
    }
    http::Reply reply = send(http::Client(url, options), request);
    if (reply.ok()) return reply;
    if (reply.status / 100 != 3 || !reply.headers.has("Location")) {
      // The file may be published, or the server mended, by the next try.
      fail(Fault::unavailable, "{} answered with status {}", url.origin(), reply.status);
    }
    url = web_url(url.resolve(reply.headers.get("Location")));
  }
  fail(Fault::invalid, "it redirects more than {} times", most_redirects);
}

void read_url(const Transfer& transfer, const std::string& address, std::int64_t limit,
              const std::function<void(std::string_view)>& take) {
  const Time deadline = later(wall_clock(), or_forever(transfer.limits.http_read_timeout));
  http::Reply reply = open_url(transfer, address);
  const auto check_size = [&](std::int64_t size) {
    if (limit > 0 && size > limit)
      fail(Fault::too_large, "it is larger than this node's limit of {} bytes", limit);
  };
  check_size(parse_integer(reply.headers.get("Content-Length")).value_or(0));
  std::int64_t size = 0;
  for (std::string_view bytes; !(bytes = reply.read_some()).empty();) {
    check_size(size += std::ssize(bytes));
    if (wall_clock() > deadline) {
      fail(Fault::unavailable, "it takes longer than this node's limit of {}",
           format_duration(transfer.limits.http_read_timeout));
    }
    take(bytes);
  }
}

struct Checksum {
  std::string algorithm;
  std::string hex;
};

// "sha256:HEX", or the hex alone, whose length tells.
Checksum parse_checksum(std::string_view text) {
  const std::string lower = to_lower(text);
  const auto parts = split(lower, ':');
  const std::string_view hex = parts.back();
  const bool is_hex = std::ranges::all_of(hex, [](unsigned char c) { return std::isxdigit(c) != 0; });
  constexpr std::array<std::pair<std::string_view, std::size_t>, 4> lengths{
      {{"md5", 32}, {"sha1", 40}, {"sha256", 64}, {"sha512", 128}}};
  for (const auto& [algorithm, length] : lengths) {
    const bool named = parts.size() == 1 || (parts.size() == 2 && parts.front() == algorithm);
    if (named && is_hex && hex.size() == length) return {std::string(algorithm), std::string(hex)};
  }
  fail(Fault::invalid, "the checksum {} must be md5:, sha1:, sha256: or sha512: and then a whole sum in hex",
       quote(text));
}

// From lines as sha256sum writes them, "HEX  NAME", or as BSD does, "SHA256 (NAME) = HEX".
Checksum look_up_checksum(const Transfer& transfer, const std::string& address) {
  std::string listing;
  read_url(transfer, address, largest_checksum_file, [&](std::string_view bytes) { listing += bytes; });
  const std::string wanted = transfer.source.file_name();
  for (const std::string_view raw : split(listing, '\n')) {
    const std::string_view line = trim(raw);
    if (line.find("(" + wanted + ") = ") != std::string_view::npos)
      return parse_checksum(split(line, ' ').back());
    const std::string_view hex = split(line, ' ').front();
    const auto names = [&](const char* before) { return line.ends_with(before + wanted); };
    if (!line.empty() && (hex == line || names(" ") || names("*") || names("/"))) return parse_checksum(hex);
  }
  fail(Fault::invalid, "{} lists no checksum for {}", shown_url(address), quote(wanted));
}

std::optional<Checksum> expected_checksum(const Transfer& transfer) {
  const std::string text = transfer.source.option("checksum");
  if (text.empty()) return std::nullopt;
  return text.starts_with("file:") ? look_up_checksum(transfer, text.substr(5)) : parse_checksum(text);
}

StringMap git_environment(const Transfer& transfer, const std::string& scratch) {
  // A repository, or one of its submodules, must not be able to name one of the host's.
  StringMap env{{"GIT_ALLOW_PROTOCOL", "git:http:https:ssh"}, {"GIT_TERMINAL_PROMPT", "0"}};
  if (transfer.insecure) env["GIT_SSL_NO_VERIFY"] = "1";
  if (const std::string encoded = transfer.source.option("sshkey"); !encoded.empty()) {
    const auto key = base64_decode(encoded);
    if (!key) fail(Fault::invalid, "the option sshkey must be a private key in base64");
    replace_file(scratch + "/key", *key, 0600, Sync::skip);
    env["ORCH_SSH_KEY"] = scratch + "/key";
    env["GIT_SSH_COMMAND"] = R"(ssh -o BatchMode=yes -o IdentitiesOnly=yes -i "$ORCH_SSH_KEY")";
  }
  return env;
}

}  // namespace

void download(const Transfer& transfer, const std::string& file) {
  const std::optional<Checksum> expected = expected_checksum(transfer);
  std::optional<Hasher> hasher;
  if (expected) hasher.emplace(expected->algorithm);
  const Fd output = open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0644);
  read_url(transfer, transfer.source.url, transfer.limits.http_max_size, [&](std::string_view bytes) {
    write_all(output.get(), bytes, "the download");
    if (hasher) hasher->add(bytes);
  });
  if (!expected) return;
  const std::string found = to_hex(hasher->finish());
  if (found == expected->hex) return;
  fail(Fault::invalid, "its checksum is {0}:{1}, and the job expects {0}:{2}", expected->algorithm, found,
       expected->hex);
}

void clone(const Transfer& transfer, const std::string& folder, const std::string& scratch) {
  const Source& source = transfer.source;
  const std::string ref = source.option("ref");
  const std::string depth = source.option("depth");
  if (!source.option("checksum").empty())
    fail(Fault::invalid, "a repository has no checksum; name a commit with the option ref");
  if (ref.starts_with('-')) fail(Fault::invalid, "{} is not a branch, a tag or a commit", quote(ref));
  if (!depth.empty() && parse_integer(depth) < 1)
    fail(Fault::invalid, "the option depth must be a number of commits");
  if (!drivers::find_program("git")) fail(Fault::invalid, "git is not installed on this node");

  const StringMap env = git_environment(transfer, scratch);
  const Time deadline = later(wall_clock(), or_forever(transfer.limits.git_timeout));
  const auto git = [&](Strings arguments) {
    arguments.insert(arguments.begin(), "git");
    const auto result = drivers::run_command({arguments, env, "", deadline - wall_clock(), transfer.stop});
    if (result.code != 0) fail(Fault::unavailable, "git says: {}", trim(result.errors));
  };
  Strings cloning{"clone", "--quiet"};
  if (!depth.empty()) cloning.push_back("--depth=" + depth);
  if (!depth.empty() && !ref.empty()) cloning.push_back("--branch=" + ref);
  cloning.insert(cloning.end(), {"--", source.url, folder});
  git(cloning);
  if (!ref.empty()) git({"-C", folder, "checkout", "--quiet", ref, "--"});
  if (std::filesystem::exists(folder + "/.gitmodules"))
    git({"-C", folder, "submodule", "--quiet", "update", "--init", "--recursive"});
}

}  // namespace orch::client::artifact
