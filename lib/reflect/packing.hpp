#pragma once

#include <string>
#include <string_view>

#include "lib/base/memory/shared_bytes.hpp"
#include "lib/reflect/ref.hpp"

// The compact form of a record, for storage and for messages between agents. A record is its set
// fields, each a 3-byte tag and a value, and then a 0. Integers and sizes are varints. Fields can be
// added freely, and one that the reader does not know is an error, so nothing is ever dropped.
namespace orch {

void pack(View value, std::string& out);
std::string pack(View value);
// `target` must be as new.
void unpack(std::string_view bytes, Ref target);
// Only the field at that offset, of a packed record.
void unpack_member(std::string_view bytes, const Table& table, std::size_t offset, Ref target);
// A list, or a record as an optional one that is there. Nothing for an empty list.
SharedBytes pack_held(View value);

template <typename T>
T unpack(std::string_view bytes) {
  T result{};
  unpack(bytes, result);
  return result;
}

}  // namespace orch
