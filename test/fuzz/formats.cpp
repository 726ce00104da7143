// What comes from other programs: sets of files, packed records, protobuf, URLs and YAML.
#include <algorithm>

#include "lib/base/formats/json.hpp"
#include "lib/base/formats/yaml.hpp"
#include "lib/files/tree.hpp"
#include "lib/grpc/protobuf.hpp"
#include "lib/http/url.hpp"
#include "lib/model/alloc/allocation.hpp"
#include "lib/reflect/packing.hpp"
#include "test/fuzz/target.hpp"

namespace orch::fuzz {
namespace {

// Only an Error is a refusal.
template <void (*Read)(std::string_view)>
bool is_read_by(std::string_view input) {
  try {
    Read(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// The input is the stream of a set that is small enough to be in its index.
void read_files(std::string_view stream) {
  const auto fetch = [&](const std::string&) { return pack(files::TreeIndex{.tail = std::string(stream)}); };
  files::read_tree("", fetch, [](const files::Entry& entry, const files::Content& content) {
    const std::vector<std::string_view> names = split(entry.path, '/');
    require(!names.front().empty() && std::ranges::count(names, "..") == 0, "a path stays inside",
            entry.path);
    std::int64_t size = 0;
    for (std::string_view bytes = content(); !bytes.empty(); bytes = content()) size += std::ssize(bytes);
    require(size == entry.size, "a file is as long as it says");
  });
}

Strings files_examples() {
  const auto header = [](const files::Entry& entry) {
    const std::string packed = pack(entry);
    return std::string{0, static_cast<char>(packed.size())} + packed;
  };
  return {header({"src", files::EntryKind::directory, 0755}) + header({.path = "src/a", .size = 2}) + "hi" +
          header({.path = "b", .kind = files::EntryKind::link, .target = "src/a"})};
}

void read_packed(std::string_view bytes) {
  const std::string again = pack(unpack<Allocation>(bytes));
  require_same(pack(unpack<Allocation>(again)), again, "a record is the same after storage");
}

Strings packed_examples() {
  AllocReport report{.status = ClientStatus::running,
                     .services = {{.name = "web", .tags = {"a"}, .port = 80}}};
  report.task_states["main"].events.push_back({.type = "Started", .details = {{"pid", "7"}}});
  return {pack(Allocation{.id = {1, 2},
                          .grant = Grant{.cpu = 100},
                          .scores = std::vector<NodeScore>{{.binpack = 0.5}},
                          .report = report})};
}

void walk_message(const grpc::Reader& message, int depth) {
  for (std::uint32_t field = 1; field <= 3; ++field) {
    const Strings texts = message.texts(field);
    require(texts.empty() || message.has(field), "a field with a value is there");
    message.number(field);
  }
  message.map(3);
  if (depth < 3) walk_message(message.message(2), depth + 1);
}

void read_protobuf(std::string_view bytes) { walk_message(grpc::Reader(bytes), 0); }

Strings protobuf_examples() {
  return {grpc::Writer()
              .text(1, "disk")
              .message(2, grpc::Writer().number(1, 1 << 30))
              .map(3, {{"zone", "a"}})
              .bytes()};
}

void read_url(std::string_view text) {
  const http::Url url = http::Url::parse(text.substr(0, text.find('\n')));
  const http::Url next = url.resolve(text.substr(std::min(text.find('\n'), text.size() - 1) + 1));
  for (const std::string& sent : {url.target, url.host_header(), next.target, next.host_header()})
    require(sent.find_first_of("\r\n ") == std::string::npos, "nothing breaks out of a request's line", sent);
  require(next.scheme != "unix" || url.scheme == "unix", "no redirect leads to a local socket");
}

Strings url_examples() {
  return {"https://name:secret@[::1]:8443/a/b?c=%20d\n../e?f", "http://example.test\n//other.test/x",
          "unix:///run/a.sock"};
}

void read_yaml(std::string_view text) {
  const std::string once = to_yaml(parse_yaml(text));
  try {
    require_same(to_yaml(parse_yaml(once)), once, "what is written reads back the same");
  } catch (const Error& error) {
    require(false, "what is written can be read", error.what());
  }
}

Strings yaml_examples() {
  return {"base: &base {a: 1, b: [yes, ~, 0x1f, 1.5e3]}\nmore:\n  <<: *base\n  text: |\n    one\n    two\n",
          "- !!str 1\n- 'it''s'\n"};
}

const Enrol files_target({"files", is_read_by<read_files>, files_examples});
const Enrol packed_target({"packed", is_read_by<read_packed>, packed_examples});
const Enrol protobuf_target({"protobuf", is_read_by<read_protobuf>, protobuf_examples});
const Enrol url_target({"url", is_read_by<read_url>, url_examples});
const Enrol yaml_target({"yaml", is_read_by<read_yaml>, yaml_examples});

}  // namespace
}  // namespace orch::fuzz
