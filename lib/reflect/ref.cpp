#include "lib/reflect/ref.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>

#include "lib/base/memory/shared_bytes.hpp"

namespace orch {
namespace {

// Integers of every width are read and written as the low bytes of a 64-bit one.
static_assert(std::endian::native == std::endian::little);

std::int64_t widen(std::uint64_t bits, const Type& type) {
  const std::size_t spare = 64 - 8 * type.size;
  bits <<= spare;
  return type.is_signed ? static_cast<std::int64_t>(bits) >> spare : static_cast<std::int64_t>(bits >> spare);
}

template <typename T>
T load(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

template <typename T>
bool assign_if(T& target, const std::optional<T>& value) {
  if (value) target = *value;
  return value.has_value();
}

}  // namespace

bool View::is_zero() const {
  switch (kind()) {
    case Kind::real: return real() == 0;
    case Kind::text: return as<std::string>().empty();
    case Kind::id: return !as<Id>();
    case Kind::value: return as<Value>().is_null();
    case Kind::packed: return !as<SharedBytes>();
    case Kind::record:
      for (const Field& field : fields()) {
        if (is_set(field)) return false;
      }
      return true;
    case Kind::optional:
    case Kind::list:
    case Kind::map: return size() == 0;
    default: return integer() == 0;
  }
}

std::int64_t View::integer() const {
  switch (type_->size) {
    case 1: return widen(load<std::uint8_t>(data_), *type_);
    case 2: return widen(load<std::uint16_t>(data_), *type_);
    case 4: return widen(load<std::uint32_t>(data_), *type_);
    default: return load<std::int64_t>(data_);
  }
}

double View::real() const { return type_->size == sizeof(float) ? as<float>() : as<double>(); }

std::vector<std::pair<std::string_view, View>> View::entries() const {
  std::vector<std::pair<std::string_view, View>> views;
  for (auto [key, data] : type_->entries(data_)) views.emplace_back(key, View(*type_->element, data));
  return views;
}

void Ref::clear() const {
  switch (kind()) {
    case Kind::text: return edit<std::string>().clear();
    case Kind::value: edit<Value>() = Value(); return;
    case Kind::packed: edit<SharedBytes>() = {}; return;
    case Kind::record:
      for (const Field& field : fields()) unset(field);
      return;
    case Kind::optional:
    case Kind::list:
    case Kind::map: return type().clear(data());
    default: std::memset(data(), 0, type().size);
  }
}

bool Ref::set_integer(std::int64_t number) const {
  if (widen(static_cast<std::uint64_t>(number), type()) != number) return false;
  if (number < 0 && !type().is_signed) return false;
  if (kind() == Kind::boolean && number > 1) return false;
  if (kind() == Kind::choice && number >= std::ssize(type().choices())) return false;
  std::memcpy(data(), &number, type().size);
  return true;
}

void Ref::set_real(double number) const {
  if (type().size == sizeof(float)) {
    edit<float>() = static_cast<float>(number);
  } else {
    edit<double>() = number;
  }
}

bool Ref::set_from_text(std::string_view text) const {
  switch (kind()) {
    case Kind::boolean: return (text == "true" || text == "false") && set_integer(text == "true" ? 1 : 0);
    case Kind::integer: {
      const std::optional<std::int64_t> number = parse_integer(text);
      return number && set_integer(*number);
    }
    case Kind::real: {
      const std::optional<double> number = parse_real(text);
      if (number) set_real(*number);
      return number.has_value();
    }
    case Kind::text: edit<std::string>() = text; return true;
    case Kind::duration: return assign_if(edit<Duration>(), parse_duration(text));
    case Kind::time: return assign_if(edit<Time>(), parse_rfc3339(text));
    case Kind::id: return assign_if(edit<Id>(), text.empty() ? Id{} : Id::parse(text));
    case Kind::choice: {
      const std::span<const std::string_view> names = type().choices();
      return set_integer(std::find(names.begin(), names.end(), text) - names.begin());
    }
    default: return false;
  }
}

Ref Ref::give(const Field& field) const {
  if (field.given_bit != 0) edit<Spec>().given |= field.given_bit;
  return edit_member(field);
}

void Ref::unset(const Field& field) const {
  if (field.given_bit != 0) edit<Spec>().given &= ~field.given_bit;
  edit_member(field).clear();
}

Ref Ref::edit_at(std::size_t position) const {
  if (kind() == Kind::optional) return add();
  return {*type().element, const_cast<char*>(&at(position).as<char>())};
}

}  // namespace orch
