#include "lib/model/job/diff.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "lib/reflect/record.hpp"
#include "lib/reflect/record_json.hpp"

namespace orch {
namespace {

template <typename T>
struct Pair {
  std::optional<T> before;
  std::optional<T> after;

  const T& either() const { return after ? *after : *before; }
  const char* type(bool differs) const {
    return !before ? "Added" : !after ? "Deleted" : differs ? "Edited" : "None";
  }
};

using Sides = Pair<View>;
using Texts = NameMap<Pair<std::string>>;

// Calls `visit(view, side)` for each side that exists, where `side(pair)` is that side of another pair.
template <typename Visit>
void each_side(const Sides& sides, Visit visit) {
  if (sides.before) visit(*sides.before, [](auto& pair) -> auto& { return pair.before; });
  if (sides.after) visit(*sides.after, [](auto& pair) -> auto& { return pair.after; });
}

bool differ(const Sides& sides) {
  return !sides.before || !sides.after || changes(*sides.before, *sides.after) != 0;
}

Value or_null(Value::List list) { return list.empty() ? Value() : Value(std::move(list)); }

std::string text_of(View scalar) {
  if (scalar.kind() == Kind::text) return scalar.as<std::string>();
  return scalar.kind() == Kind::optional ? text_of(scalar.at(0)) : json_of(scalar);
}

void flatten(const Value& value, const std::string& name,
             const std::function<void(const std::string&, std::string)>& put) {
  if (value.is(Value::Kind::object)) {
    for (const auto& [key, member] : value.object())
      flatten(member, name.empty() ? key : fmt::format("{}[{}]", name, key), put);
  } else if (value.is(Value::Kind::list)) {
    for (std::size_t i = 0; i < value.list().size(); ++i)
      flatten(value.list()[i], fmt::format("{}[{}]", name, i), put);
  } else if (!value.is_null()) {
    put(name, value.is(Value::Kind::text) ? value.text() : to_json(value));
  }
}

Value field_diff(const std::string& name, const Pair<std::string>& text) {
  return Value::Object{{"Type", text.type(text.before != text.after)},
                       {"Name", name},
                       {"Old", text.before.value_or("")},
                       {"New", text.after.value_or("")},
                       {"Annotations", {}}};
}

Value field_diffs(const Texts& texts, bool with_context, const std::set<std::string_view>& durations = {}) {
  Value::List fields;
  for (const auto& [name, given] : texts) {
    // Empty text that comes or goes is no change.
    const auto shown = [differs = given.before != given.after](const std::optional<std::string>& side) {
      return differs && side == "" ? std::nullopt : side;
    };
    const Pair<std::string> text{shown(given.before), shown(given.after)};
    if (text.before == text.after && !(with_context && text.before)) continue;
    fields.push_back(field_diff(name, text));
    if (durations.contains(name)) fields.back().set("Unit", "ns");
  }
  return or_null(std::move(fields));
}

Value object_diff(std::string_view name, const char* type, Value fields, Value objects = {}) {
  return Value::Object{
      {"Type", type}, {"Name", name}, {"Fields", std::move(fields)}, {"Objects", std::move(objects)}};
}

// A list of texts is shown as a set, unless only its order or its repeats have changed.
Value list_diff(const std::string& name, const Sides& lists) {
  Texts by_text;
  Texts by_position;
  each_side(lists, [&](View list, auto side) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      side(by_text[text_of(list.at(i))]) = side(by_position[fmt::format("{}[{}]", name, i)]) =
          text_of(list.at(i));
    }
  });
  const bool same_set = std::ranges::all_of(
      by_text, [](const auto& entry) { return entry.second.before == entry.second.after; });
  if (same_set || name == "Args") return object_diff(name, lists.type(true), field_diffs(by_position, true));
  Value::List fields;
  for (const auto& [text, pair] : by_text) fields.push_back(field_diff(name, pair));
  return object_diff(name, lists.type(true), std::move(fields));
}

// What pairs a block with its earlier self. One with no such field is only ever added or deleted.
std::string identity_of(View block) {
  if (const Field* label = block.table().label()) return text_of(block.member(*label));
  for (const std::string_view name : {"Name", "DestPath", "GetterSource", "Destination", "Attribute"}) {
    if (const Field* field = block.table().by_json(name)) return text_of(block.member(*field));
  }
  return &block.table() == &Network::table() ? "" : json_of(block);
}

std::vector<Sides> pair_up(const Sides& holders) {
  std::map<std::pair<std::string, int>, Sides> pairs;
  each_side(holders, [&](View holder, auto side) {
    NameMap<int> repeats;
    if (holder.kind() == Kind::map) {
      for (const auto& [key, block] : holder.entries()) side(pairs[{std::string(key), 0}]) = block;
      return;
    }
    for (std::size_t i = 0; i < holder.size(); ++i) {
      const std::string key = holder.kind() == Kind::list ? identity_of(holder.at(i)) : "";
      side(pairs[{key, repeats[key]++}]) = holder.at(i);
    }
  });
  std::vector<Sides> all;
  all.reserve(pairs.size());
  for (const auto& entry : pairs) all.push_back(entry.second);
  return all;
}

std::string block_name(const Field& field) {
  if (field.json == "ReservedPorts") return "Static Port";
  if (field.json == "DynamicPorts") return "Dynamic Port";
  std::string name(field.json);
  if (field.type->kind == Kind::optional || !name.ends_with('s')) return name;
  return name.ends_with("ies") ? name.substr(0, name.size() - 3) + "y" : name.substr(0, name.size() - 1);
}

Sides member_of(const Sides& records, const Field& field) {
  Sides members;
  each_side(records, [&](View record, auto side) {
    const View member = record.member(field);
    if (member.type().element == nullptr ? member.kind() != Kind::value || !member.is_zero()
                                         : member.size() > 0)
      side(members) = member;
  });
  return members;
}

Value record_diff(std::string_view name, const Sides& records, bool is_section);

void add_member(const Field& field, const Sides& members, Texts& texts, Value::List& objects) {
  const std::string name(field.json);
  const Type& type = *field.type;
  if (type.element != nullptr && type.element->kind == Kind::record) {
    for (const Sides& block : pair_up(members)) {
      if (differ(block)) objects.push_back(record_diff(block_name(field), block, false));
    }
  } else if (type.kind == Kind::list) {
    if (differ(members)) objects.push_back(list_diff(name, members));
  } else if (type.kind == Kind::value) {
    if (!differ(members)) return;
    Texts leaves;
    each_side(members, [&](View value, auto side) {
      flatten(value.as<Value>(), "",
              [&](const std::string& key, std::string text) { side(leaves[key]) = std::move(text); });
    });
    objects.push_back(object_diff(name, members.type(true), field_diffs(leaves, true)));
  } else {
    each_side(members, [&](View member, auto side) {
      if (type.kind != Kind::map) {
        side(texts[name]) = field.is(flag::base64) ? base64_encode(text_of(member)) : text_of(member);
        return;
      }
      for (const auto& [key, entry] : member.entries())
        side(texts[fmt::format("{}[{}]", name, key)]) = text_of(entry);
    });
  }
}

// A section is a job, a group or a task: it lists only what changed, and its subsections come separately.
Value record_diff(std::string_view name, const Sides& records, bool is_section) {
  Texts texts;
  Value::List objects;
  std::set<std::string_view> durations;
  for (const Field& field : records.either().fields()) {
    const Type& type = field.type->kind == Kind::optional ? *field.type->element : *field.type;
    if (type.kind == Kind::duration) durations.insert(field.json);
    if (field.is(flag::server_owned)) continue;
    if (is_section && (field.is(flag::label) || field.hcl == "group" || field.hcl == "task")) continue;
    const Sides members = member_of(records, field);
    const bool is_unused = field.is(flag::omit_empty) && (!members.before || members.before->is_zero()) &&
                           (!members.after || members.after->is_zero());
    if ((members.before || members.after) && !is_unused) add_member(field, members, texts, objects);
  }
  return object_diff(name, records.type(differ(records)), field_diffs(texts, !is_section, durations),
                     or_null(std::move(objects)));
}

std::vector<Sides> subsections(const Sides& records, std::string_view name) {
  return pair_up(member_of(records, *records.either().table().by_hcl(name)));
}

Value task_diff(const Sides& tasks, bool annotated) {
  Value diff = record_diff(tasks.either().as<Task>().name, tasks, true);
  diff.set("Annotations", {});
  if (!annotated || !differ(tasks)) return diff;
  const char* note = !tasks.before ? "forces create" : "forces destroy";
  if (tasks.before && tasks.after) {
    note = (changes(*tasks.before, *tasks.after) & flag::replace) != 0 ? "forces create/destroy update"
                                                                       : "forces in-place update";
  }
  diff.set("Annotations", Strings{note});
  return diff;
}

Value count_updates(const DesiredUpdates& updates) {
  Value counts;
  for (const auto& [name, count] : {std::pair("ignore", updates.ignore),
                                    {"create", updates.place},
                                    {"migrate", updates.migrate},
                                    {"destroy", updates.stop},
                                    {"in-place update", updates.in_place_update},
                                    {"create/destroy update", updates.destructive_update},
                                    {"canary", updates.canary}}) {
    if (count != 0) counts.set(name, count);
  }
  return counts;
}

Value group_diff(const Sides& groups, const NameMap<DesiredUpdates>* plan) {
  const std::string& name = groups.either().as<TaskGroup>().name;
  Value diff = record_diff(name, groups, true);
  Value::List tasks;
  for (const Sides& task : subsections(groups, "task")) tasks.push_back(task_diff(task, plan != nullptr));
  diff.set("Tasks", or_null(std::move(tasks)));
  diff.set("Updates", plan != nullptr && plan->contains(name) ? count_updates(plan->at(name)) : Value());
  const auto count = [](const std::optional<View>& group) {
    return group ? group->as<TaskGroup>().count : 0;
  };
  if (plan == nullptr || count(groups.before) == count(groups.after)) return diff;
  for (Value& field : diff.edit_object()["Fields"].edit_list()) {
    if (field["Name"] == Value("Count"))
      field.set("Annotations",
                Strings{count(groups.before) < count(groups.after) ? "forces create" : "forces destroy"});
  }
  return diff;
}

}  // namespace

Value diff_jobs(const Job* before, const Job* after, const NameMap<DesiredUpdates>* plan) {
  if (before == nullptr && after == nullptr) return {};
  Sides jobs;
  if (before != nullptr) jobs.before.emplace(*before);
  if (after != nullptr) jobs.after.emplace(*after);
  Value diff = record_diff("", jobs, true);
  diff.edit_object().erase("Name");
  diff.set("ID", jobs.either().as<Job>().id);
  Value::List groups;
  for (const Sides& group : subsections(jobs, "group")) groups.push_back(group_diff(group, plan));
  diff.set("TaskGroups", or_null(std::move(groups)));
  return diff;
}

}  // namespace orch
