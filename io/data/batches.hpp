/// The batches of a run, as a pure function of the corpus, the seed and a cursor.
#pragma once

#include "io/data/corpus.hpp"

namespace heddle {

/// How far training has come. A default one is the start.
struct Cursor {
  int64_t pass = 0;
  int64_t pairs = 0;   ///< consumed within the pass
  int64_t tokens = 0;  ///< the target tokens of those pairs

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

struct Draw {
  std::vector<Pair> pairs;
  Cursor next;  ///< after a pass's last batch, the start of the next pass
};

/// Each pass visits every pair once, in an order of its own. A batch holds at most `batch_tokens` target
/// tokens but at least one pair. It never spans two passes, and a pass never ends in a sliver.
Draw draw_batch(const Corpus& corpus, Cursor cursor, int64_t batch_tokens, uint64_t seed);

}  // namespace heddle
