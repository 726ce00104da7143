#include "lib/reflect/record_json.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "lib/base/error.hpp"

namespace orch {
namespace {

bool is_collection(View value) { return value.kind() == Kind::list || value.kind() == Kind::map; }

void write_value(JsonWriter& out, View value, Flags flags);

void write_time(JsonWriter& out, View time, Flags flags) {
  if ((flags & flag::unix_nanos) != 0) return out.integer(time.integer());
  if (time.is_zero()) return out.null();
  out.text(format_rfc3339(time.as<Time>()));
}

void write_value(JsonWriter& out, View value, Flags flags) {
  switch (value.kind()) {
    case Kind::boolean: return out.boolean(value.as<bool>());
    case Kind::integer:
    case Kind::duration: return out.integer(value.integer());
    case Kind::real: return out.real(value.real());
    case Kind::text:
      if ((flags & flag::base64) != 0) return out.text(base64_encode(value.as<std::string>()));
      return out.text(value.as<std::string>());
    case Kind::time: return write_time(out, value, flags);
    case Kind::id: return out.text(value.as<Id>().str());
    case Kind::choice: return out.text(value.type().choices()[value.integer()]);
    case Kind::value: return out.value(value.as<Value>());
    case Kind::record:
      out.begin_object();
      write_json_members(out, value);
      return out.end_object();
    case Kind::optional: return value.size() == 0 ? out.null() : write_value(out, value.at(0), flags);
    case Kind::list:
      out.begin_list();
      for (std::size_t position = 0; position < value.size(); ++position)
        write_value(out, value.at(position), flags);
      return out.end_list();
    case Kind::map:
      out.begin_object();
      for (const auto& [key, entry] : value.entries()) write_value(out.key(key), entry, flags);
      return out.end_object();
    case Kind::packed: fail(Fault::internal, "a packed value has no JSON");
  }
}

bool holds_nothing(const Value& json) {
  switch (json.kind()) {
    case Value::Kind::null: return true;
    case Value::Kind::boolean: return !json.boolean();
    case Value::Kind::text: return json.text().empty();
    case Value::Kind::list: return json.list().empty();
    case Value::Kind::object: return json.object().empty();
    default: return json.real() == 0;
  }
}

std::optional<std::int64_t> whole_number(const Value& json) {
  if (json.is(Value::Kind::integer)) return json.integer();
  if (!json.is(Value::Kind::real)) return std::nullopt;
  // Tools such as jq rewrite a large integer as 3e+11.
  const double number = json.real();
  if (number != std::floor(number) || std::abs(number) >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::string expectation(const Type& type, Flags flags) {
  switch (type.kind) {
    case Kind::boolean: return "true or false";
    case Kind::integer:
      return type.is_signed ? "a whole number in range" : "a whole number in range, not below 0";
    case Kind::real: return "a number";
    case Kind::text: return (flags & flag::base64) != 0 ? "a string in base64" : "a string";
    case Kind::duration: return R"(a number of nanoseconds, or a duration such as "30s")";
    case Kind::time: return "a time in RFC 3339";
    case Kind::id: return "a UUID";
    case Kind::choice: return fmt::format("one of \"{}\"", fmt::join(type.choices(), "\", \""));
    case Kind::list: return "a list";
    default: return "an object";
  }
}

class Reader {
 public:
  Reader(Problems& problems, std::string_view path) : problems_(problems), path_(path) {}

  void read(const Value& json, Ref target, Flags flags) {
    if (json.is_null() || accept(json, target, flags)) return;
    const bool is_scalar = !json.is(Value::Kind::list) && !json.is(Value::Kind::object);
    // Only numbers and choices are echoed: other text may be a secret.
    const bool echo = is_scalar && (!json.is(Value::Kind::text) || target.kind() == Kind::choice);
    report(Severity::error, fmt::format("must be {}, not {}", expectation(target.type(), flags),
                                        echo ? printable(to_json(json)) : std::string(json.kind_name())));
  }

 private:
  bool accept(const Value& json, Ref target, Flags flags) {
    switch (target.kind()) {
      case Kind::value: target.edit<Value>() = json; return true;
      case Kind::optional: read(json, target.add(), flags); return true;
      case Kind::list:
        if (json.is(Value::Kind::list)) read_list(json.list(), target, flags);
        return json.is(Value::Kind::list);
      case Kind::map:
        if (json.is(Value::Kind::object)) read_map(json.object(), target, flags);
        return json.is(Value::Kind::object);
      case Kind::record:
        if (json.is(Value::Kind::object)) read_record(json.object(), target);
        return json.is(Value::Kind::object);
      default: return accept_scalar(json, target, flags);
    }
  }

  static bool accept_scalar(const Value& json, Ref target, Flags flags) {
    const Kind kind = target.kind();
    if (kind == Kind::boolean)
      return json.is(Value::Kind::boolean) && target.set_integer(json.boolean() ? 1 : 0);
    if (json.is(Value::Kind::text)) {
      if (kind == Kind::integer || kind == Kind::real) return false;
      if ((flags & flag::base64) == 0) return target.set_from_text(json.text());
      const std::optional<std::string> bytes = base64_decode(json.text());
      return bytes && target.set_from_text(*bytes);
    }
    if (kind == Kind::real && (json.is(Value::Kind::integer) || json.is(Value::Kind::real))) {
      target.set_real(json.real());
      return true;
    }
    const std::optional<std::int64_t> number = whole_number(json);
    return (kind == Kind::integer || kind == Kind::duration || kind == Kind::time) && number &&
           target.set_integer(*number);
  }

  void read_list(const Value::List& items, Ref target, Flags flags) {
    target.clear();
    const std::size_t parent = path_.size();
    for (const Value& item : items) {
      path_ += fmt::format("[{}]", target.size());
      read(item, target.add(), flags);
      path_.resize(parent);
    }
  }

  void read_map(const Value::Object& entries, Ref target, Flags flags) {
    for (const auto& [key, entry] : entries) {
      const std::size_t parent = enter(key);
      read(entry, target.add(key), flags);
      path_.resize(parent);
    }
  }

  void read_record(const Value::Object& members, Ref target) {
    std::vector<const Field*> seen;
    for (const auto& [key, member] : members) {
      if (member.is_null()) continue;
      const Field* field = target.table().by_json(key);
      const std::size_t parent = enter(field != nullptr ? field->json : key);
      if (field == nullptr) {
        if (!holds_nothing(member)) report_unknown(key, target.table());
      } else if (std::find(seen.begin(), seen.end(), field) != seen.end()) {
        report(Severity::error, "is given twice, in different letter case; remove one");
      } else {
        seen.push_back(field);
        read(member, target.give(*field), field->flags);
      }
      path_.resize(parent);
    }
  }

  void report_unknown(const std::string& key, const Table& table) {
    Strings names;
    for (const Field& field : table.fields()) {
      if (!field.is(flag::internal)) names.emplace_back(field.json);
    }
    // People often write a job file's spelling in JSON.
    const Field* spelt_as_hcl = table.by_hcl(to_lower(key));
    report(Severity::warning,
           fmt::format("unknown key {} in {} has no effect.{}", quote(key), table.name(),
                       spelt_as_hcl != nullptr ? fmt::format(" Did you mean \"{}\"?", spelt_as_hcl->json)
                                               : did_you_mean(key, names)));
  }

  std::size_t enter(std::string_view key) {
    const std::size_t parent = path_.size();
    if (parent > 0) path_ += '.';
    path_ += key;
    return parent;
  }

  void report(Severity severity, std::string message) {
    problems_.push_back({severity, path_, std::move(message)});
  }

  Problems& problems_;
  std::string path_;
};

}  // namespace

void write_json_members(JsonWriter& out, View record) {
  for (const Field& field : record.fields()) {
    if (field.is(flag::internal)) continue;
    const View member = record.member(field);
    if (field.is(flag::omit_empty) && member.is_zero()) continue;
    out.key(field.json);
    const bool null_if_unset =
        field.is(flag::nullable) || (is_collection(member) && !field.is(flag::never_null));
    if (field.is(flag::secret)) {
      out.text("");
    } else if (null_if_unset && !record.is_set(field)) {
      out.null();
    } else {
      write_value(out, member, field.flags);
    }
  }
  if (const auto write = record.table().write_repeats; write != nullptr && out.wants_repeats)
    write(out, &record.as<char>());
}

void write_json(JsonWriter& out, View value) { write_value(out, value, 0); }

std::string json_of(View value, JsonStyle style) {
  JsonWriter out(style);
  write_json(out, value);
  return out.take();
}

void read_json(const Value& json, Ref target, Problems& problems, std::string_view path) {
  Reader(problems, path).read(json, target, 0);
}

void read_json(const Value& json, Ref target) {
  Problems problems;
  read_json(json, target, problems);
  if (has_errors(problems)) throw Error(Fault::invalid, describe(problems, Severity::error));
}

}  // namespace orch
