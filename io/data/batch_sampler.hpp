/// The batches of a run, as a pure function of the data, the seed and a cursor.
#pragma once

#include <memory>

#include "io/data/epoch_shuffle.hpp"

namespace heddle {

struct GlobalBatch {
  std::vector<Pair> pairs;
  DataCursor next;                    ///< after an epoch's last pair, the start of the next epoch
  std::shared_ptr<const Corpus> ids;  ///< what the pairs view
};

/// Each epoch of a dataset visits every pair once, in an order of its own. A batch holds at most
/// `batch_tokens` target tokens but at least one pair. Outside a mixture it never spans two epochs, and the
/// last two batches of an epoch are evened out so that neither is tiny. Tokens are counted after subword
/// regularisation and the objective.
class BatchSampler {
 public:
  BatchSampler(std::vector<DataSource> sources, DataCursor cursor, int64_t batch_tokens, uint64_t seed);

  GlobalBatch next();

 private:
  /// A pair as it is trained on.
  struct SampledPair : Example {
    int64_t stored_target_tokens;
  };

  bool is_mixture() const { return shuffles_.size() > 1; }
  SampledPair pair_at(size_t dataset, const DatasetPosition& position);
  int64_t budget();
  int64_t tokens_left();
  size_t next_dataset();

  std::vector<EpochShuffle> shuffles_;
  DataCursor cursor_;
  int64_t batch_tokens_;
  Random splits_;
  Random masks_;
};

}  // namespace heddle
