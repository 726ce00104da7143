#include "lib/reflect/record.hpp"

#include <string>

#include "lib/base/error.hpp"
#include "lib/reflect/packing.hpp"

namespace orch {
namespace {

bool is_holder(View value) { return value.type().element != nullptr; }

void set_default(Ref member, const Field& field) {
  const Ref target = is_holder(member) ? member.add() : member;
  if (target.kind() != Kind::record && !target.set_from_text(field.fallback)) {
    fail(Fault::internal, "the default of {} is not of its type", field.json);
  }
}

void fill_fields(Ref record) {
  for (const Field& field : record.fields()) {
    const Ref member = record.edit_member(field);
    const bool zero_is_meant =
        field.is(flag::nullable) && record.is_given(field) && member.kind() != Kind::text;
    if (!field.fallback.empty() && member.is_zero() && !zero_is_meant) set_default(member, field);
    if (field.is(flag::nullable) && !field.is(flag::base64)) record.give(field);
    fill_defaults(member);
  }
}

// The item of `list` with the same label, so that reordering labelled blocks changes nothing.
View counterpart(View item, View list, std::size_t position) {
  const Field* label = item.kind() == Kind::record ? item.table().label() : nullptr;
  if (label == nullptr) return list.at(position);
  for (std::size_t step = 0; step < list.size(); ++step) {
    const View candidate = list.at((position + step) % list.size());
    if (changes(item.member(*label), candidate.member(*label)) == 0) return candidate;
  }
  return list.at(position);
}

Flags record_changes(View before, View after, Flags inherited) {
  Flags found = 0;
  for (const Field& field : before.fields()) {
    if (field.is(flag::server_owned)) continue;
    const Flags own = field.flags & flag::any_change;
    found |= changes(before.member(field), after.member(field), own != 0 ? own : inherited);
  }
  return found;
}

Flags holder_changes(View before, View after, Flags inherited) {
  if (before.size() != after.size()) return inherited;
  Flags found = 0;
  if (before.kind() == Kind::map) {
    const auto old_entries = before.entries();
    const auto new_entries = after.entries();
    for (std::size_t position = 0; position < old_entries.size(); ++position) {
      if (old_entries[position].first != new_entries[position].first) return inherited;
      found |= changes(old_entries[position].second, new_entries[position].second, inherited);
    }
    return found;
  }
  for (std::size_t position = 0; position < before.size(); ++position) {
    found |= changes(before.at(position), counterpart(before.at(position), after, position), inherited);
  }
  return found;
}

bool same_scalar(View before, View after) {
  switch (before.kind()) {
    case Kind::real: return before.real() == after.real();
    case Kind::text: return before.as<std::string>() == after.as<std::string>();
    case Kind::id: return before.as<Id>() == after.as<Id>();
    case Kind::value: return before.as<Value>() == after.as<Value>();
    case Kind::packed: return before.as<SharedBytes>() == after.as<SharedBytes>();
    default: return before.integer() == after.integer();
  }
}

}  // namespace

void fill_defaults(Ref record) {
  if (record.kind() == Kind::record) {
    fill_fields(record);
  } else if (record.kind() == Kind::map) {
    for (const auto& [key, entry] : record.entries()) fill_defaults(record.add(key));
  } else if (is_holder(record)) {
    for (std::size_t position = 0; position < record.size(); ++position)
      fill_defaults(record.edit_at(position));
  }
}

void inherit(Ref record, View parent) {
  for (const Field& field : record.fields()) {
    if (!record.is_set(field) && parent.is_set(field)) unpack(pack(parent.member(field)), record.give(field));
  }
}

void clear_server_owned(Ref record) {
  for (const Field& field : record.fields()) {
    if (field.is(flag::server_owned)) record.unset(field);
  }
}

Flags changes(View before, View after, Flags inherited) {
  if (before.kind() == Kind::record) return record_changes(before, after, inherited);
  if (is_holder(before)) return holder_changes(before, after, inherited);
  return same_scalar(before, after) ? 0 : inherited;
}

}  // namespace orch
