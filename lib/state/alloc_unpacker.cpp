#include "lib/state/alloc_unpacker.hpp"

#include <exception>

namespace orch {
namespace {

template <typename T>
void share_with_last(const RepeatedField& field, Box<T>& own, Box<T>& last) {
  if (field.outcome == RepeatedField::repeated) own = last;
  if (field.outcome == RepeatedField::read) last = own;
}

}  // namespace

AllocUnpacker::AllocUnpacker()
    : fields_{{{Allocation::table().by_offset(offset_of(&Allocation::grant))},
               {Allocation::table().by_offset(offset_of(&Allocation::metrics))}}} {}

std::shared_ptr<Allocation> AllocUnpacker::unpack(std::string_view bytes) {
  auto alloc = new_allocation();
  try {
    unpack_in_run(bytes, *alloc, fields_);
  } catch (const std::exception&) {
    // The bytes that it remembers may no longer be those of the values.
    *this = {};
    throw;
  }
  share_with_last(fields_[0], alloc->grant, grant_);
  share_with_last(fields_[1], alloc->metrics, metrics_);
  return alloc;
}

}  // namespace orch
