/// How far training has come through its data. With the seed, this is all that a feed needs to go on.
#pragma once

#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// In one dataset.
struct Bookmark {
  int64_t pass = 0;
  int64_t pairs = 0;   ///< consumed within the pass
  int64_t tokens = 0;  ///< the target tokens of those pairs, as they are stored

  friend bool operator==(const Bookmark&, const Bookmark&) = default;
};

/// The place in the first dataset, and in the others of a mixture. A default one is the start.
struct Cursor : Bookmark {
  std::vector<Bookmark> further;

  Bookmark& in(size_t dataset) { return dataset == 0 ? *this : further.at(dataset - 1); }

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// The start of each dataset's next pass. Under another seed, a place part-way through one means nothing.
inline Cursor new_pass(Cursor cursor) {
  for (size_t i = 0; i <= cursor.further.size(); ++i) cursor.in(i) = {.pass = cursor.in(i).pass + 1};
  return cursor;
}

template <class Json>
void to_json(Json& json, const Bookmark& mark) {
  json = {{"pass", mark.pass}, {"pairs", mark.pairs}, {"tokens", mark.tokens}};
}

template <class Json>
void from_json(const Json& json, Bookmark& mark) {
  mark = {json.at("pass"), json.at("pairs"), json.at("tokens")};
}

template <class Json>
void to_json(Json& json, const Cursor& cursor) {
  json = static_cast<const Bookmark&>(cursor);
  if (!cursor.further.empty()) json["further"] = cursor.further;
}

template <class Json>
void from_json(const Json& json, Cursor& cursor) {
  cursor = {json.template get<Bookmark>(), json.value("further", std::vector<Bookmark>())};
}

}  // namespace heddle
