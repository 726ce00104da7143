#pragma once

#include <optional>
#include <type_traits>

#include "lib/base/memory/shared_bytes.hpp"
#include "lib/reflect/packing.hpp"

namespace orch {

// A list or an optional record that is kept in its packed form, in a fraction of the memory. It is stored and
// sent just as it would be unpacked, and has no JSON. Reading an empty one gives zeros.
template <typename T>
class Packed : public SharedBytes {
 public:
  using Unpacked = std::conditional_t<Record<T>, std::optional<T>, T>;

  Packed() = default;
  Packed(const T& value) : SharedBytes(pack_held(value)) {}

  T get() const {
    T value{};
    if (*this) unpack(value_bytes(), value);
    return value;
  }
  // One field, without unpacking the others.
  template <typename Member, std::same_as<T> R>
  Member get(Member R::* member) const {
    Member value{};
    if (*this) unpack_member(value_bytes(), T::table(), offset_of(member), value);
    return value;
  }

 private:
  std::string_view value_bytes() const { return bytes().substr(Record<T> ? 1 : 0); }
};

template <typename T>
struct TypeOf<Packed<T>> {
  static constexpr Type describe() {
    return {
        .kind = Kind::packed, .size = sizeof(Packed<T>), .unpacked = &type_of<typename Packed<T>::Unpacked>};
  }
};

}  // namespace orch
