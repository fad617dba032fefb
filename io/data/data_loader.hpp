/// Prefetches batches on a background thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "io/data/batch_sampler.hpp"
#include "io/data/mixture.hpp"

namespace heddle {

/// The thread calls neither HDF5 nor MPI. When it needs the other ranks' pairs, `next` exchanges them for it.
class DataLoader {
 public:
  /// The mixture need not outlive the loader. Neither the number of threads nor that of ranks changes a
  /// batch.
  DataLoader(const Mixture& mixture, const DataCursor& cursor, int64_t batch_tokens, uint64_t seed,
             int threads = 1, const DataReaders& readers = {});
  explicit DataLoader(BatchSampler batches);

  /// All ranks call it together. Once the batches before it are taken, it throws whatever stopped the thread.
  GlobalBatch next();

  /// About the most host memory that a loader holds beside the dataset, in bytes.
  static int64_t memory(const Mixture& mixture, int64_t batch_tokens);

 private:
  static constexpr int64_t batches_ahead = 8;

  std::vector<DataSource> sources_for(const Mixture& mixture, int64_t batch_tokens, DataReaders readers);
  void prefetch(int threads, const std::stop_token& stop);
  std::vector<std::string> await_exchange(const std::string& own);

  decltype(DataReaders::all_gather) all_gather_;
  BatchSampler batches_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<GlobalBatch> ready_;
  std::optional<std::string> to_exchange_;  ///< while the thread waits
  std::vector<std::string> exchanged_;
  std::exception_ptr failure_;
  bool fails_alone_ = false;  ///< so that the other ranks will go on to exchanges that this one cannot join
  std::stop_token stop_;      ///< the thread's own
  std::jthread thread_;       ///< last, so that it ends before the rest goes
};

}  // namespace heddle
