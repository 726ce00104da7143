#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "lib/base/box.hpp"
#include "lib/base/id.hpp"
#include "lib/base/text.hpp"
#include "lib/base/time.hpp"
#include "lib/base/value.hpp"

// A record is a struct with `static const Table& table()`. That one table drives its JSON, its HCL,
// its storage, its defaults and its comparison, so a field cannot be known to one and lost by another.
// Members start at zero: an initial value in the struct would be lost in storage, which omits zeros.
namespace orch {

class JsonWriter;
class Table;

// Counts the changes to a cluster's state.
using Index = std::uint64_t;

// The base of a record that people write. It remembers which fields were set, even if to zero.
struct Spec {
  std::uint64_t given = 0;
};

using Flags = std::uint32_t;

namespace flag {
// What a change to a job's field does. A field with none of the three has its parent's.
inline constexpr Flags replace = 1 << 0;   // restarts the allocation
inline constexpr Flags live = 1 << 1;      // applies to the running allocation
inline constexpr Flags metadata = 1 << 2;  // is only recorded
inline constexpr Flags any_change = replace | live | metadata;

inline constexpr Flags server_owned = 1 << 3;  // cleared on submission, and ignored by comparisons
inline constexpr Flags secret = 1 << 4;        // read from JSON, but written to it as ""
inline constexpr Flags internal = 1 << 5;      // stored, but never in JSON
inline constexpr Flags nullable = 1 << 6;      // null in JSON until it is given or defaulted
inline constexpr Flags omit_empty = 1 << 7;    // left out of JSON when zero
inline constexpr Flags never_null = 1 << 8;    // an empty list or map is [] or {} in JSON
inline constexpr Flags label = 1 << 9;         // its block's label in HCL; matches it up in a list
inline constexpr Flags unix_nanos = 1 << 10;   // a time that is a number in JSON
inline constexpr Flags base64 = 1 << 11;       // text that may hold any bytes
}  // namespace flag

enum class Kind {
  boolean,
  integer,
  real,
  text,
  duration,
  time,
  id,
  choice,
  value,
  record,
  optional,
  list,
  map,
  packed
};

using MapEntries = std::vector<std::pair<std::string_view, const void*>>;

// What the walker needs to know of a C++ type.
struct Type {
  Kind kind;
  std::size_t size = 0;
  bool is_signed = false;
  const Table& (*table)() = nullptr;
  std::span<const std::string_view> (*choices)() = nullptr;
  // Of a packed value, which is SharedBytes: what those would unpack to.
  const Type* unpacked = nullptr;

  // Of an optional, a list or a map. An optional is a list of at most one.
  const Type* element = nullptr;
  std::size_t (*count)(const void*) = nullptr;
  const void* (*first)(const void*) = nullptr;
  MapEntries (*entries)(const void*) = nullptr;
  void* (*add)(void*, std::string_view key) = nullptr;
  void (*clear)(void*) = nullptr;
};

template <typename T>
concept Record = requires { T::table(); };

// An enum of one byte, with a `choice_names` beside it. It is stored by position: add only at the end.
template <typename T>
concept Choice = std::is_enum_v<T> && sizeof(T) == 1 && requires(T value) { choice_names(value); };

template <Choice T>
std::string_view name_of(T value) {
  return choice_names(value)[static_cast<std::size_t>(value)];
}

template <typename T>
struct TypeOf {
  static constexpr Type describe() {
    if constexpr (std::same_as<T, bool>) return {Kind::boolean, sizeof(T)};
    if constexpr (std::integral<T>) return {Kind::integer, sizeof(T), std::is_signed_v<T>};
    if constexpr (std::floating_point<T>) return {Kind::real, sizeof(T)};
    if constexpr (std::same_as<T, std::string>) return {Kind::text, sizeof(T)};
    if constexpr (std::same_as<T, Duration>) return {Kind::duration, sizeof(T), true};
    if constexpr (std::same_as<T, Time>) return {Kind::time, sizeof(T), true};
    if constexpr (std::same_as<T, Id>) return {Kind::id, sizeof(T)};
    if constexpr (std::same_as<T, Value>) return {Kind::value, sizeof(T)};
    if constexpr (Record<T>) return {.kind = Kind::record, .size = sizeof(T), .table = &T::table};
    if constexpr (Choice<T>)
      return {.kind = Kind::choice, .size = 1, .choices = [] { return choice_names(T{}); }};
  }
};

template <typename T>
inline constexpr Type type_of = TypeOf<T>::describe();

template <typename Holder, typename T>
struct TypeOfHolder {
  static const Holder& of(const void* data) { return *static_cast<const Holder*>(data); }
  static Holder& of(void* data) { return *static_cast<Holder*>(data); }
  static void clear(void* data) { of(data) = Holder(); }
  static constexpr Type holder(Kind kind) {
    return {.kind = kind, .size = sizeof(Holder), .element = &type_of<T>, .clear = clear};
  }
};

template <typename T>
struct TypeOf<Box<T>> : TypeOfHolder<Box<T>, T> {
  static constexpr Type describe() {
    Type type = TypeOf::holder(Kind::optional);
    type.count = [](const void* data) -> std::size_t { return TypeOf::of(data) ? 1 : 0; };
    type.first = [](const void* data) -> const void* { return TypeOf::of(data).get(); };
    type.add = [](void* data, std::string_view) -> void* { return &TypeOf::of(data).edit(); };
    return type;
  }
};

template <typename T>
struct TypeOf<std::optional<T>> : TypeOfHolder<std::optional<T>, T> {
  static constexpr Type describe() {
    Type type = TypeOf::holder(Kind::optional);
    type.count = [](const void* data) -> std::size_t { return TypeOf::of(data) ? 1 : 0; };
    type.first = [](const void* data) -> const void* { return &*TypeOf::of(data); };
    type.add = [](void* data, std::string_view) -> void* {
      return TypeOf::of(data) ? &*TypeOf::of(data) : &TypeOf::of(data).emplace();
    };
    return type;
  }
};

template <typename T>
struct TypeOf<std::vector<T>> : TypeOfHolder<std::vector<T>, T> {
  static constexpr Type describe() {
    Type type = TypeOf::holder(Kind::list);
    type.count = [](const void* data) { return TypeOf::of(data).size(); };
    type.first = [](const void* data) -> const void* { return TypeOf::of(data).data(); };
    type.add = [](void* data, std::string_view) -> void* { return &TypeOf::of(data).emplace_back(); };
    return type;
  }
};

template <typename T>
struct TypeOf<NameMap<T>> : TypeOfHolder<NameMap<T>, T> {
  static constexpr Type describe() {
    Type type = TypeOf::holder(Kind::map);
    type.count = [](const void* data) { return TypeOf::of(data).size(); };
    type.entries = [](const void* data) {
      MapEntries entries;
      for (const auto& [key, value] : TypeOf::of(data)) entries.push_back({key, &value});
      return entries;
    };
    type.add = [](void* data, std::string_view key) -> void* { return &TypeOf::of(data)[std::string(key)]; };
    return type;
  }
};

// In the Itanium ABI, which Linux uses, a pointer to a data member is its offset.
template <typename R, typename T>
std::size_t offset_of(T R::* member) {
  return std::bit_cast<std::size_t>(member);
}

struct Field {
  // An empty `hcl` name means that no file can set the field. `fallback` is the default as a user
  // would write it; for a list of text, its one item; for an optional record, "{}".
  template <typename R, typename T>
  Field(T R::* member, const char* json, const char* hcl = "", Flags flags = 0, const char* fallback = "")
      : Field(offset_of(member), type_of<T>, std::derived_from<R, Spec>, json, hcl, flags, fallback) {}
  template <typename R, typename T>
  Field(T R::* member, const char* json, Flags flags)
      : Field(offset_of(member), type_of<T>, std::derived_from<R, Spec>, json, "", flags, "") {}

  bool is(Flags any) const { return (flags & any) != 0; }

  std::size_t offset;
  const Type* type;
  std::string_view json;
  std::string_view hcl;
  Flags flags;
  std::string_view fallback;
  // Names the field in storage. It is a hash of the JSON name, so that name is part of the format.
  std::uint32_t tag;
  // Its bit in Spec::given; 0 if the record is no Spec.
  std::uint64_t given_bit;

 private:
  Field(std::size_t offset, const Type& type, bool in_spec, const char* json, const char* hcl, Flags flags,
        const char* fallback);
};

class Table {
 public:
  // `name` is what messages call the record. Every field also gets the `common` flags.
  Table(std::string_view name, std::initializer_list<Field> fields, Flags common = 0);
  // For a record derived from another: the base's fields, then its own.
  Table(const Table& base, std::initializer_list<Field> fields);
  // For a record whose JSON has further members, which only repeat its fields in another form.
  using WriteRepeats = void (*)(JsonWriter&, const void* record);
  Table(const Table& base, WriteRepeats write) : Table(base) { write_repeats = write; }

  WriteRepeats write_repeats = nullptr;

  std::string_view name() const { return name_; }
  std::span<const Field> fields() const { return fields_; }
  // Each of these is null if there is no such field. JSON names match in any letter case.
  const Field* by_json(std::string_view name) const;
  const Field* by_hcl(std::string_view name) const;
  const Field* by_offset(std::size_t offset) const;
  const Field* label() const;

 private:
  void add(std::initializer_list<Field> fields, Flags common);

  std::string_view name_;
  std::vector<Field> fields_;
};

template <typename R, typename T>
bool is_given(const R& record, T R::* member) {
  return (record.given & R::table().by_offset(offset_of(member))->given_bit) != 0;
}

// Sets a field so that its default does not apply, even when the value is zero.
template <typename R, typename T>
void give(R& record, T R::* member, std::type_identity_t<T> value) {
  record.*member = std::move(value);
  record.given |= R::table().by_offset(offset_of(member))->given_bit;
}

}  // namespace orch
