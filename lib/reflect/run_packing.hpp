#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lib/reflect/ref.hpp"

// Packing and unpacking records by the thousand.
namespace orch {

// A field that tends to have one value in a run of records.
struct RepeatedField {
  const Field* field;
  // What it was last packed as.
  std::string bytes;
  // In the record that was last unpacked. If it was repeated, the record was left without it.
  enum Outcome : std::uint8_t { absent, read, repeated } outcome = absent;
};

// A Box that tends to be shared in a run of records.
struct SharedField {
  std::size_t offset = 0;
  // What it last held, and what that was packed as.
  const void* value = nullptr;
  std::string bytes;
};

// As `pack`, but those fields are not packed again while they stay the same. The run's records must all live,
// unchanged, until its end.
void pack_in_run(View record, std::span<SharedField> fields, std::string& out);
// As `pack` of a copy whose fields at those offsets are cleared.
std::string pack_without(View record, std::span<const std::size_t> offsets);

// As `unpack`, but those fields are not read again while they stay the same.
void unpack_in_run(std::string_view bytes, Ref target, std::span<RepeatedField> fields);

}  // namespace orch
