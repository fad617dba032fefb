/// Prefetches batches on a background thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "io/data/batch_sampler.hpp"
#include "io/data/mixture.hpp"

namespace heddle {

/// The thread calls neither HDF5 nor MPI.
class DataLoader {
 public:
  /// The mixture need not outlive the loader. The number of threads that read changes no batch.
  DataLoader(const Mixture& mixture, const DataCursor& cursor, int64_t batch_tokens, uint64_t seed,
             int readers = 1)
      : DataLoader(BatchSampler(mixture.data_sources(), cursor, batch_tokens, seed), readers) {}
  explicit DataLoader(BatchSampler batches, int readers = 1);

  /// Once the batches before it are taken, throws whatever stopped the thread.
  GlobalBatch next();

  /// About the most host memory that a loader holds, in bytes.
  static int64_t memory(const Mixture& mixture, int64_t batch_tokens);

 private:
  static constexpr int64_t batches_ahead = 8;

  void prefetch(int readers, const std::stop_token& stop);

  BatchSampler batches_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<GlobalBatch> ready_;
  std::exception_ptr failure_;
  std::jthread thread_;  ///< last, so that it ends before the rest goes
};

}  // namespace heddle
