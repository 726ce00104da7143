#include "drivers/schemas.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "drivers/capabilities.hpp"
#include "drivers/exec2/unveiled.hpp"
#include "drivers/schema_tables.hpp"
#include "lib/base/error.hpp"
#include "lib/base/formats/json.hpp"
#include "lib/base/time.hpp"

namespace orch::drivers {
namespace {

using Kind = Value::Kind;

const Schema& schema_of(std::string_view driver) {
  const auto found = std::ranges::find(schemas(), driver, &Schema::driver);
  if (found == schemas().end()) {
    fail(Fault::invalid, "there is no driver {}; the drivers are {}", quote(driver),
         join(driver_names(), ", "));
  }
  return *found;
}

Strings names_of(std::span<const Key> keys) {
  Strings names;
  for (const Key& key : keys) names.emplace_back(key.name);
  return names;
}

bool awaits_interpolation(const Value& value) {
  return value.is(Kind::text) && value.text().find("${") != std::string::npos;
}

// Plain values convert into each other as they do in HCL.
std::optional<Value> convert(const Value& value, Type type) {
  if (value.is_null() || value.is(Kind::list) || value.is(Kind::object)) return std::nullopt;
  std::string text = value.is(Kind::text) ? value.text() : to_json(value);
  if (type == Type::text) return text;
  if (type == Type::boolean && (text == "true" || text == "false")) return text == "true";
  if (type == Type::integer) return parse_integer(text);
  if (type == Type::duration) {
    if (const auto duration = parse_duration(text)) return duration->count();
  }
  return std::nullopt;
}

std::string_view describe(Type type) {
  switch (type) {
    case Type::integer: return "a whole number";
    case Type::boolean: return "true or false";
    case Type::duration: return "a duration such as \"30s\"";
    default: return "a string";
  }
}

// What `x { ... }` gives is a list of objects, and what `x = { ... }` gives is one object.
std::optional<Value::List> objects_in(const Value& value) {
  if (value.is(Kind::object)) return Value::List{value};
  const auto is_object = [](const Value& item) { return item.is(Kind::object); };
  if (value.is(Kind::list) && std::ranges::all_of(value.list(), is_object)) return value.list();
  return std::nullopt;
}

Value from_older_options(std::string_view driver, const StringMap& options) {
  Value config;
  for (const OlderOption& older : older_options()) {
    const auto given = options.find(older.option);
    if (older.driver != driver || given == options.end()) continue;
    Value value = given->second;
    if (given->second == "1" || given->second == "0") value = given->second == "1";
    if (older.key == "allow_caps") {
      value = Value::List();
      for (const std::string_view name : split(given->second, ','))
        value.edit_list().emplace_back(trim(name));
    }
    (older.block.empty() ? config : config.edit_object()[std::string(older.block)]).set(older.key, value);
  }
  return config;
}

class Reader {
 public:
  enum class Stage { submitted, interpolated };

  Reader(std::string subject, Stage stage) : subject_(std::move(subject)), stage_(stage) {}

  Value block(const Value& given, std::span<const Key> keys, const std::string& prefix = {}) {
    Value result = Value::Object{};
    for (const auto& [name, value] : given.object()) {
      if (prefix.empty()) top_key_ = name;
      const auto key = std::ranges::find(keys, name, &Key::name);
      if (key == keys.end()) {
        problems.push_back({top_key_, fmt::format("{} has no key {}.{}", subject_, quote(prefix + name),
                                                  did_you_mean(name, names_of(keys)))});
      } else if (!value.is_null()) {
        result.set(name, member(value, *key, prefix + name));
      }
    }
    if (prefix.empty()) top_key_.clear();
    for (const Key& key : keys) {
      if (key.required && (given[key.name].is_null() || given[key.name] == Value(""))) {
        report(prefix + std::string(key.name), "is required");
      }
    }
    return result;
  }

  // The rules that go beyond one key's type.
  void check_whole(std::string_view driver, const Value& config) {
    const auto [one, other] = schema_of(driver).either;
    if (!one.empty() && config[one].text().empty() && config[other].text().empty())
      report(std::string(one), fmt::format("or {} is required", quote(other)));
    for (const char* name : {"cap_add", "cap_drop"}) {
      top_key_ = name;
      for (const Value& capability : config[name].list()) {
        if (capability.is_null() || awaits_interpolation(capability)) continue;
        if (!parse_capability(capability.text())) {
          report(name, fmt::format("names {}, which is no Linux capability", quote(capability.text())));
        }
      }
    }
    top_key_ = "unveil";
    for (const Value& entry : config["unveil"].list()) {
      if (!entry.is_null() && !awaits_interpolation(entry) && !parse_unveiled(entry.text()))
        report("unveil", fmt::format("has {}, {}", quote(entry.text()), unveiled_form));
    }
    top_key_ = "work_dir";
    const Value& work_dir = config["work_dir"];
    if (!work_dir.text().empty() && !work_dir.text().starts_with('/') && !awaits_interpolation(work_dir)) {
      report("work_dir", "must be an absolute path");
    }
  }

  void throw_problems() const {
    Strings messages;
    for (const ConfigProblem& problem : problems) messages.push_back(problem.message);
    if (!messages.empty()) throw Error(Fault::invalid, join(messages, "; "));
  }

  std::vector<ConfigProblem> problems;

 private:
  Value report(const std::string& path, std::string_view complaint) {
    problems.push_back({top_key_, fmt::format("{}: {} {}", subject_, quote(path), complaint)});
    return {};
  }

  Value plain(const Value& value, Type type, const std::string& path) {
    if (stage_ == Stage::submitted && awaits_interpolation(value)) return value;
    if (auto converted = convert(value, type)) return *converted;
    return report(path, fmt::format("must be {}, not {}", describe(type),
                                    value.is(Kind::text) ? quote(value.text()) : value.kind_name()));
  }

  Value choice(const Value& value, const Key& key, const std::string& path) {
    Value result = plain(value, Type::text, path);
    if (result.text().empty() || awaits_interpolation(result)) return result;
    const auto words = split(key.choices, ' ');
    if (std::ranges::count(words, result.text()) > 0) return result;
    return report(path, fmt::format("must be one of {}, not {}",
                                    join(Strings(words.begin(), words.end()), ", "), quote(result.text())));
  }

  Value list(const Value& value, const std::string& path) {
    if (!value.is(Kind::list)) {
      return report(path, fmt::format("must be a list of strings, in [ ], not {}", value.kind_name()));
    }
    Value::List items;
    for (const Value& item : value.list()) {
      items.push_back(plain(item, Type::text, fmt::format("{}[{}]", path, items.size())));
    }
    return items;
  }

  Value map(const Value::List& objects, Type type, const std::string& prefix) {
    Value result = Value::Object{};
    for (const Value& object : objects) {
      for (const auto& [name, item] : object.object()) result.set(name, plain(item, type, prefix + name));
    }
    return result;
  }

  Value nested(const Value& value, const Key& key, const std::string& path) {
    auto objects = objects_in(value);
    if (!objects) return report(path, fmt::format("must be a block, in {{ }}, not {}", value.kind_name()));
    const std::string prefix = path + ".";
    if (key.type == Type::text_map) return map(*objects, Type::text, prefix);
    if (key.type == Type::integer_map) return map(*objects, Type::integer, prefix);
    for (Value& object : *objects) object = block(object, {key.members, key.member_count}, prefix);
    if (key.type == Type::blocks) return *objects;
    if (objects->size() > 1) return report(path, "may be given only once");
    return objects->empty() ? Value() : objects->front();
  }

  Value member(const Value& value, const Key& key, const std::string& path) {
    switch (key.type) {
      case Type::refused: return value == Value(false) ? value : report(path, "is not supported; remove it");
      case Type::texts: return list(value, path);
      case Type::text_or_texts: return list(value.is(Kind::text) ? Value(Value::List{value}) : value, path);
      case Type::text_map:
      case Type::integer_map:
      case Type::block:
      case Type::blocks: return nested(value, key, path);
      default: return key.choices.empty() ? plain(value, key.type, path) : choice(value, key, path);
    }
  }

  std::string subject_;
  Stage stage_;
  std::string top_key_;
};

}  // namespace

Strings driver_names() {
  Strings names;
  for (const Schema& schema : schemas()) names.emplace_back(schema.driver);
  return names;
}

bool is_driver(std::string_view name) { return std::ranges::count(schemas(), name, &Schema::driver) > 0; }

IsolationKind isolation_of(std::string_view driver) {
  return is_driver(driver) ? schema_of(driver).isolation : IsolationKind::none;
}

bool can_mount_volumes(std::string_view driver) {
  return isolation_of(driver) != IsolationKind::none &&
         isolation_of(driver) != IsolationKind::virtual_machine;
}

bool has_config_key(std::string_view driver, std::string_view key) {
  return is_driver(driver) && std::ranges::count(schema_of(driver).task, key, &Key::name) > 0;
}

std::vector<ConfigProblem> check_config(std::string_view driver, const Value& config) {
  Reader reader(fmt::format("the {} config", driver), Reader::Stage::submitted);
  reader.check_whole(driver, reader.block(config, schema_of(driver).task));
  return std::move(reader.problems);
}

Value read_config(std::string_view driver, const Value& config) {
  Reader reader(fmt::format("the {} config", driver), Reader::Stage::interpolated);
  Value result = reader.block(config, schema_of(driver).task);
  reader.check_whole(driver, result);
  reader.throw_problems();
  return result;
}

Value read_plugin_config(std::string_view driver, const Value& config, const StringMap& options) {
  Reader reader(fmt::format("plugin {}", quote(driver)), Reader::Stage::interpolated);
  Value result = reader.block(from_older_options(driver, options), schema_of(driver).plugin);
  const Value given = reader.block(config, schema_of(driver).plugin);
  reader.throw_problems();
  for (const auto& [name, value] : given.object()) {
    if (!value.is(Kind::object) || !result[name].is(Kind::object)) result.set(name, value);
    if (!value.is(Kind::object)) continue;
    for (const auto& [key, inner] : value.object()) result.edit_object()[name].set(key, inner);
  }
  return result;
}

Strings credential_files(const NameMap<Value>& plugins, const StringMap& options) {
  Strings files;
  for (const Schema& schema : schemas()) {
    if (std::ranges::count(schema.plugin, "auth", &Key::name) == 0) continue;
    const auto given = plugins.find(schema.driver);
    const Value plugin =
        read_plugin_config(schema.driver, given == plugins.end() ? Value() : given->second, options);
    if (const std::string& file = plugin["auth"]["config"].text(); !file.empty()) files.push_back(file);
  }
  return files;
}

bool is_plugin_option(std::string_view option) {
  return std::ranges::count(older_options(), option, &OlderOption::option) > 0;
}

Strings texts_of(const Value& list) {
  Strings texts;
  for (const Value& item : list.list()) texts.push_back(item.text());
  return texts;
}

StringMap text_map_of(const Value& object) {
  StringMap texts;
  for (const auto& [name, item] : object.object()) texts.emplace(name, item.text());
  return texts;
}

std::string text_or(const Value& value, std::string_view otherwise) {
  return value.text().empty() ? std::string(otherwise) : value.text();
}

}  // namespace orch::drivers
