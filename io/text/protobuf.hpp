/// The wire format of protocol buffers, in which SentencePiece's models and TensorBoard's events are kept.
/// libprotobuf would clash with the copy of itself that Debian's SentencePiece exports.
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::protobuf {

template <class T>
std::string little_endian(T number) {
  std::array<unsigned char, sizeof number> bytes{};
  boost::endian::endian_store<T, sizeof number, boost::endian::order::little>(bytes.data(), number);
  return {bytes.begin(), bytes.end()};
}

/// A field, in each of the four forms that there are. A message is its fields, end to end.
std::string field(int key, std::int64_t number);
std::string field(int key, double number);
std::string field(int key, std::string_view bytes);
std::string field(int key, float number);

struct Field {
  int key = 0;
  std::uint64_t value = 0;  ///< the bits of a number
  std::string_view bytes;   ///< text or a message
};

/// Of a message that is known to be whole.
std::vector<Field> fields_of(std::string_view message);

/// The one that counts, which is the last, or else an empty one.
Field find(std::string_view message, int key);

}  // namespace heddle::protobuf
