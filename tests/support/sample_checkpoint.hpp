/// Checkpoints whose every value follows from its coordinates. Only for tests that link io/models.
#pragma once

#include "io/models/checkpoint_writer.hpp"
#include "io/models/stored_model.hpp"

namespace heddle {

/// Element (row, col) is 1000 row + col + offset.
inline std::vector<float> sample_values(const TensorShard& shard, float offset = 0) {
  std::vector<float> values;
  for (int64_t row = shard.rows.begin; row < shard.rows.end; ++row) {
    for (int64_t col = shard.cols.begin; col < shard.cols.end; ++col) {
      values.push_back(static_cast<float>(1000 * row + col) + offset);
    }
  }
  return values;
}

inline std::vector<float> values_in(const StoredModel& model, const TensorShard& shard) {
  std::vector<float> values(shard.size(), -1);
  model.read(shard, values);
  return values;
}

struct SampleCheckpoint {
  std::vector<TensorShard> tensors = {whole("adam/first/layer/weight", {7, 5}), whole("layer/bias", {7}),
                                      whole("layer/weight", {7, 5})};
  ModelHeader header = {R"({"layers":1})", std::string("pie\0ces\xFF", 8)};
  std::string state = R"({"settings": "", "fingerprint": "", "milestones": [],
      "progress": {"step": 10, "updates": 10, "cursor": {"pass": 3, "pairs": 0, "tokens": 0}},
      "best": {"metric": "", "basis": "", "step": 0, "score": 0, "misses": 0}})";
  int64_t step = 10;
  float offset = 0;
  int row_parts = 2;
  int col_parts = 2;

  /// Each rank of the mesh writes its rectangle of every tensor.
  fs::path write(const fs::path& folder) const {
    fs::create_directories(folder);
    std::vector<std::string> entries;
    for (int rank = 0; rank < row_parts * col_parts; ++rank) {
      ShardWriter writer(folder, rank);
      for (TensorShard shard : tensors) {
        shard.rows = split(shard.rows.size(), row_parts, rank / col_parts);
        shard.cols = split(shard.cols.size(), col_parts, rank % col_parts);
        writer.write(shard, sample_values(shard, offset));
      }
      entries.push_back(writer.finish());
    }
    write_index(folder, header, step, state, entries);
    return folder;
  }
};

}  // namespace heddle
