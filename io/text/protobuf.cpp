#include "io/text/protobuf.hpp"

#include <utility>

namespace heddle::protobuf {

namespace {

enum Wire : uint64_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

std::string spelled(uint64_t number) {
  const auto low = static_cast<char>(number & 0x7F);
  return number < 0x80 ? std::string(1, low) : static_cast<char>(low | 0x80) + spelled(number >> 7);
}

std::string tag_of(int key, Wire wire) { return spelled(key << 3 | wire); }

}  // namespace

std::string field(int key, int64_t number) { return tag_of(key, varint) + spelled(number); }
std::string field(int key, double number) { return tag_of(key, fixed64) + little_endian(number); }
std::string field(int key, float number) { return tag_of(key, fixed32) + little_endian(number); }
std::string field(int key, std::string_view bytes) {
  return (tag_of(key, sized) + spelled(bytes.size())).append(bytes);
}

std::vector<Field> fields_of(std::string_view message) {
  const auto take = [&](size_t count) {
    const std::string_view taken = message.substr(0, count);
    message.remove_prefix(taken.size());
    return taken;
  };
  const auto take_varint = [&] {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(take(1).front());
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t tag = take_varint();
    const uint64_t wire = tag % 8;
    Field& next = fields.emplace_back(Field{static_cast<int>(tag / 8)});
    if (wire == varint) next.value = take_varint();
    if (wire == sized) next.bytes = take(take_varint());
    if (wire != fixed32 && wire != fixed64) continue;
    for (int shift = 0; const char byte : take(wire == fixed32 ? 4 : 8)) {
      next.value |= uint64_t{static_cast<uint8_t>(byte)} << std::exchange(shift, shift + 8);
    }
  }
  return fields;
}

Field find(std::string_view message, int key) {
  Field last;
  for (const Field& next : fields_of(message)) {
    if (next.key == key) last = next;
  }
  return last;
}

}  // namespace heddle::protobuf
