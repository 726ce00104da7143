#include "lib/reflect/packing.hpp"

#include <algorithm>
#include <cstring>

#include "lib/base/error.hpp"
#include "lib/base/formats/json.hpp"
#include "lib/reflect/run_packing.hpp"

namespace orch {
namespace {

constexpr std::size_t tag_size = 3;
constexpr std::size_t max_number_size = 10;
constexpr std::size_t spare_room = 200;
constexpr std::size_t max_depth = 2 * max_json_depth;

// Every stored and every sent allocation passes through here, so it writes into spare room, and looks at
// each field once.
class Packer {
 public:
  explicit Packer(std::string& out) : out_(out), size_(out.size()) {}

  void write_all(View value) {
    write(value);
    out_.resize(size_);
  }

  // A record, but for the fields for which `takes_over` returns true.
  template <typename TakesOver>
  void write_all(View record, const TakesOver& takes_over) {
    for (const Field& field : record.fields()) {
      if (!takes_over(field)) write_field(record, field);
    }
    write_size(0);
    out_.resize(size_);
  }

  void write_shared(View record, const Field& field, SharedField& last) {
    const View box = record.member(field);
    const void* value = box.size() == 0 ? nullptr : &box.at(0).as<char>();
    if (value != nullptr && value == last.value) return write_bytes(last.bytes);
    const std::size_t start = size_;
    write_field(record, field);
    last.value = value;
    last.bytes.assign(out_, start, size_ - start);
  }

 private:
  // Returns whether the value is other than zero.
  [[gnu::always_inline]] bool write(View value) {
    switch (value.kind()) {
      case Kind::real:
        return value.type().size == sizeof(float) ? write_raw(value.as<float>())
                                                  : write_raw(value.as<double>());
      case Kind::id: return write_raw(value.as<Id>());
      case Kind::text: return write_text(value.as<std::string>());
      case Kind::value: return write_tree(value.as<Value>());
      case Kind::record: return write_record(value);
      case Kind::packed: return write_packed(value.as<SharedBytes>());
      case Kind::optional:
      case Kind::list:
      case Kind::map: {
        const std::size_t size = value.size();
        if (!write_size(size)) return false;
        write_items(value, size);
        return true;
      }
      default: return write_integer(value.integer());
    }
  }

  [[gnu::always_inline]] void write_field(View record, const Field& field) {
    const std::size_t before = size_;
    write_bytes({reinterpret_cast<const char*>(&field.tag), tag_size});
    if (!write(record.member(field)) && !record.is_given(field)) size_ = before;
  }

  bool write_record(View record) {
    const std::size_t start = size_;
    for (const Field& field : record.fields()) write_field(record, field);
    const bool has_fields = size_ != start;
    write_size(0);
    return has_fields;
  }

  void write_items(View holder, std::size_t size) {
    if (holder.kind() != Kind::map) {
      for (std::size_t position = 0; position < size; ++position) write(holder.at(position));
      return;
    }
    for (const auto& [key, entry] : holder.entries()) {
      write_text(key);
      write(entry);
    }
  }

  bool write_packed(const SharedBytes& packed) {
    if (!packed) return write_size(0);
    write_bytes(packed.bytes());
    return true;
  }

  bool write_tree(const Value& tree) {
    write_size(static_cast<std::size_t>(tree.kind()));
    switch (tree.kind()) {
      case Value::Kind::null: return false;
      case Value::Kind::boolean: write(tree.boolean()); break;
      case Value::Kind::integer: write(tree.integer()); break;
      case Value::Kind::real: write(tree.real()); break;
      case Value::Kind::text: write(tree.text()); break;
      case Value::Kind::list: write(tree.list()); break;
      case Value::Kind::object: write(tree.object()); break;
    }
    return true;
  }

  template <typename T>
  bool write_raw(const T& value) {
    write_bytes({reinterpret_cast<const char*>(&value), sizeof value});
    return value != T();
  }

  [[gnu::always_inline]] bool write_size(std::uint64_t size) {
    char* const first = room(max_number_size);
    char* next = first;
    for (std::uint64_t rest = size; rest >= 0x80; rest >>= 7) *next++ = static_cast<char>(rest | 0x80);
    *next = static_cast<char>(size >> (7 * (next - first)));
    size_ += next + 1 - first;
    return size != 0;
  }

  // Zigzag, so that small negative numbers stay short.
  bool write_integer(std::int64_t number) {
    return write_size((static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63));
  }

  bool write_text(std::string_view text) {
    if (!write_size(text.size())) return false;
    write_bytes(text);
    return true;
  }

  [[gnu::always_inline]] void write_bytes(std::string_view bytes) {
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  [[gnu::always_inline]] char* room(std::size_t wanted) {
    if (size_ + wanted > out_.size()) [[unlikely]]
      out_.resize(size_ + wanted + spare_room);
    return out_.data() + size_;
  }

  std::string& out_;
  std::size_t size_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes, std::span<RepeatedField> repeated = {})
      : rest_(bytes), repeated_(repeated) {}

  void read_all(Ref target) {
    read(target);
    if (!rest_.empty()) damaged("bytes follow its end");
  }

  void read_only(const Table& table, std::size_t offset, Ref target) {
    std::size_t position = 0;
    while (const Field* field = next_field(table, position)) {
      if (field->offset == offset) return read(target);
      skip(*field->type);
    }
  }

 private:
  void read(Ref target) {
    if (++depth_ > max_depth) damaged("it is nested too deeply");
    switch (target.kind()) {
      case Kind::real:
      case Kind::id:
        std::memcpy(&target.edit<char>(), take(target.type().size).data(), target.type().size);
        break;
      case Kind::text: target.edit<std::string>() = take(read_size()); break;
      case Kind::value: target.edit<Value>() = read_tree(); break;
      case Kind::record: read_record(target); break;
      case Kind::packed: target.edit<SharedBytes>() = read_packed(*target.type().unpacked); break;
      case Kind::optional:
      case Kind::list:
      case Kind::map:
        for (std::uint64_t left = read_size(); left > 0; --left) {
          read(target.add(target.kind() == Kind::map ? take(read_size()) : ""));
        }
        break;
      default:
        if (!target.set_integer(read_integer())) damaged("a number is out of range");
    }
    --depth_;
  }

  // It refuses all that `read` would, so what has been skipped once can always be read.
  void skip(const Type& type) {
    if (++depth_ > max_depth) damaged("it is nested too deeply");
    switch (type.kind) {
      case Kind::real:
      case Kind::id: take(type.size); break;
      case Kind::text: take(read_size()); break;
      case Kind::value: read_tree(); break;
      case Kind::record: skip_record(type.table()); break;
      case Kind::packed: skip(*type.unpacked); break;
      case Kind::optional:
      case Kind::list:
      case Kind::map:
        for (std::uint64_t left = read_size(); left > 0; --left) {
          if (type.kind == Kind::map) take(read_size());
          skip(*type.element);
        }
        break;
      default: std::int64_t number = 0; read({type, &number});
    }
    --depth_;
  }

  void skip_record(const Table& table) {
    std::size_t position = 0;
    while (const Field* field = next_field(table, position)) skip(*field->type);
  }

  SharedBytes read_packed(const Type& type) {
    const std::string_view start = rest_;
    const std::uint64_t count = read_size();
    if (count == 0) return {};
    if (type.kind == Kind::optional && start.front() != 1) damaged("a field comes twice");
    rest_ = start;
    skip(type);
    return SharedBytes(start.substr(0, start.size() - rest_.size()));
  }

  void read_record(Ref record) {
    const Table& table = record.table();
    std::size_t position = 0;
    while (const Field* field = next_field(table, position)) read_member(record, *field);
  }

  // Null at the record's end. Fields usually come in the table's order, so each search starts at the
  // `position` where the last one ended.
  const Field* next_field(const Table& table, std::size_t& position) {
    const std::uint32_t first = read_byte();
    if (first == 0) return nullptr;
    const std::uint32_t second = read_byte();
    const std::uint32_t tag = first | second << 8 | read_byte() << 16;
    const std::span<const Field> fields = table.fields();
    for (std::size_t tried = 0; tried < fields.size(); ++tried) {
      if (fields[position].tag == tag) return &fields[position];
      if (++position == fields.size()) position = 0;
    }
    fail(Fault::unsupported, "a {} holds a field that only a newer orch knows; upgrade this one",
         table.name());
  }

  // No packed value is the start of another, so one that starts with the same bytes is the same.
  void read_member(Ref record, const Field& field) {
    const auto known = std::ranges::find(repeated_, &field, &RepeatedField::field);
    if (known == repeated_.end()) return read(record.give(field));
    if (known->outcome != RepeatedField::absent) damaged("a field comes twice");
    const bool is_same = !known->bytes.empty() && rest_.starts_with(known->bytes);
    known->outcome = is_same ? RepeatedField::repeated : RepeatedField::read;
    if (is_same) return rest_.remove_prefix(known->bytes.size());
    const std::string_view start = rest_;
    read(record.give(field));
    known->bytes = start.substr(0, start.size() - rest_.size());
  }

  template <typename T>
  Value read_as() {
    T value{};
    read(value);
    return Value(std::move(value));
  }

  Value read_tree() {
    switch (static_cast<Value::Kind>(read_byte())) {
      case Value::Kind::null: return {};
      case Value::Kind::boolean: return read_as<bool>();
      case Value::Kind::integer: return read_as<std::int64_t>();
      case Value::Kind::real: return read_as<double>();
      case Value::Kind::text: return read_as<std::string>();
      case Value::Kind::list: return read_as<Value::List>();
      case Value::Kind::object: return read_as<Value::Object>();
    }
    damaged("a value is of no known kind");
  }

  std::uint64_t read_size() {
    std::uint64_t size = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = read_byte();
      size |= (byte & 0x7f) << shift;
      if (byte < 0x80) return size;
    }
    damaged("a number is too long");
  }

  std::int64_t read_integer() {
    const std::uint64_t bits = read_size();
    return static_cast<std::int64_t>((bits >> 1) ^ (0 - (bits & 1)));
  }

  std::uint32_t read_byte() { return static_cast<unsigned char>(take(1).front()); }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) damaged("it ends early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  [[noreturn]] static void damaged(std::string_view how) {
    fail(Fault::invalid, "a packed record is damaged: {}", how);
  }

  std::string_view rest_;
  std::span<RepeatedField> repeated_;
  std::size_t depth_ = 0;
};

}  // namespace

void pack(View value, std::string& out) { Packer(out).write_all(value); }

std::string pack(View value) {
  std::string out;
  pack(value, out);
  return out;
}

void pack_in_run(View record, std::span<SharedField> fields, std::string& out) {
  Packer packer(out);
  packer.write_all(record, [&](const Field& field) {
    const auto shared = std::ranges::find(fields, field.offset, &SharedField::offset);
    if (shared != fields.end()) packer.write_shared(record, field, *shared);
    return shared != fields.end();
  });
}

std::string pack_without(View record, std::span<const std::size_t> offsets) {
  std::string out;
  Packer(out).write_all(record,
                        [&](const Field& field) { return std::ranges::count(offsets, field.offset) > 0; });
  return out;
}

void unpack(std::string_view bytes, Ref target) { Unpacker(bytes).read_all(target); }

void unpack_member(std::string_view bytes, const Table& table, std::size_t offset, Ref target) {
  // A search for the tag is quicker than skipping all that a record without the field has.
  const std::string_view tag(reinterpret_cast<const char*>(&table.by_offset(offset)->tag), tag_size);
  if (bytes.find(tag) != std::string_view::npos) Unpacker(bytes).read_only(table, offset, target);
}

SharedBytes pack_held(View value) {
  const bool is_record = value.kind() == Kind::record;
  if (!is_record && value.size() == 0) return {};
  thread_local std::string bytes;
  bytes.assign(is_record ? 1 : 0, '\1');
  pack(value, bytes);
  return SharedBytes(bytes);
}

void unpack_in_run(std::string_view bytes, Ref target, std::span<RepeatedField> fields) {
  for (RepeatedField& field : fields) field.outcome = RepeatedField::absent;
  Unpacker(bytes, fields).read_all(target);
}

}  // namespace orch
