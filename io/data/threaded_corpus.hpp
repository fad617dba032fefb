/// Builds a corpus on all OpenMP threads.
#pragma once

#include <future>

#include "io/data/corpus.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

/// The pairs that `make` gives for each thread's part of [0, count), in order. It throws what the first of
/// the parts to fail has thrown.
inline Corpus corpus_in_parallel(int64_t count, const std::function<Corpus(Range)>& make) {
  // No exception may leave an OpenMP thread, so a future carries each one's result.
  std::vector<std::future<Corpus>> parts(thread_count());
  in_parallel(count, [&](Range part, int thread) {
    std::packaged_task task(make);
    parts[thread] = task.get_future();
    task(part);
  });
  Corpus all = parts.front().get();
  for (std::future<Corpus>& part : std::span(parts).subspan(1)) {
    const Corpus pairs = part.get();
    for (int64_t i = 0; i < pairs.size(); ++i) all.add(pairs[i].source, pairs[i].target);
  }
  return all;
}

}  // namespace heddle
