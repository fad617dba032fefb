/// How far training has come through its data. With the seed, it is all that a loader needs to resume.
#pragma once

#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// In one dataset.
struct DatasetPosition {
  int64_t epoch = 0;
  int64_t pairs = 0;   ///< consumed within the epoch
  int64_t tokens = 0;  ///< the target tokens of those pairs, as they are stored

  friend bool operator==(const DatasetPosition&, const DatasetPosition&) = default;
};

/// The position in the first dataset, and in the others of a mixture. A default one is the start.
struct DataCursor : DatasetPosition {
  std::vector<DatasetPosition> other_datasets;

  DatasetPosition& in(size_t dataset) { return dataset == 0 ? *this : other_datasets.at(dataset - 1); }

  friend bool operator==(const DataCursor&, const DataCursor&) = default;
};

/// The start of each dataset's next epoch. Under another seed, a position within one means nothing.
inline DataCursor new_epoch(DataCursor cursor) {
  for (size_t i = 0; i <= cursor.other_datasets.size(); ++i) cursor.in(i) = {.epoch = cursor.in(i).epoch + 1};
  return cursor;
}

template <class Json>
void to_json(Json& json, const DatasetPosition& position) {
  json = {{"pass", position.epoch}, {"pairs", position.pairs}, {"tokens", position.tokens}};
}

template <class Json>
void from_json(const Json& json, DatasetPosition& position) {
  position = {json.at("pass"), json.at("pairs"), json.at("tokens")};
}

template <class Json>
void to_json(Json& json, const DataCursor& cursor) {
  json = static_cast<const DatasetPosition&>(cursor);
  if (!cursor.other_datasets.empty()) json["further"] = cursor.other_datasets;
}

template <class Json>
void from_json(const Json& json, DataCursor& cursor) {
  cursor = {json.template get<DatasetPosition>(), json.value("further", std::vector<DatasetPosition>())};
}

}  // namespace heddle
