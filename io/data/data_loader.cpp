#include "io/data/data_loader.hpp"

#include "parallel/core/threads.hpp"

namespace heddle {

DataLoader::DataLoader(BatchSampler batches, int readers)
    : batches_(std::move(batches)), thread_(std::bind_front(&DataLoader::prefetch, this, readers)) {}

GlobalBatch DataLoader::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
  if (ready_.empty()) std::rethrow_exception(failure_);
  GlobalBatch batch = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return batch;
}

void DataLoader::prefetch(int readers, const std::stop_token& stop) {
  start_threads(readers);
  try {
    while (!stop.stop_requested()) {
      GlobalBatch batch = batches_.next();
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(batch));
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < batches_ahead; });
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

int64_t DataLoader::memory(const Mixture& mixture, int64_t batch_tokens) {
  constexpr int64_t bytes_per_token = 2 * sizeof(int32_t);  // a vector that grows may hold twice its size
  constexpr int64_t bytes_per_pair = 2 * (sizeof(Pair) + 2 * sizeof(int64_t));
  int64_t windows = 0;
  int64_t largest_batch = 0;
  for (size_t i = 0; i < mixture.datasets().size(); ++i) {
    const Dataset& dataset = mixture.datasets()[i];
    const Totals& totals = dataset.training_totals();
    const Totals& examples = dataset.is_text() ? mixture.sampled_totals()[i] : totals;
    const int64_t pair =
        divide_up(totals.source_tokens + totals.target_tokens, totals.pairs) * bytes_per_token +
        bytes_per_pair;
    // A window that moves is held three times.
    windows += pair * 3 * EpochShuffle::window_pairs;
    const int64_t tokens =
        mixture.datasets().size() > 1 ? batch_tokens : std::min(batch_tokens, examples.target_tokens);
    largest_batch =
        std::max(largest_batch, pair * divide_up(tokens, examples.target_tokens / examples.pairs));
  }
  // The caller holds the batch that it trains on, and the next.
  return windows + (batches_ahead + 2) * largest_batch;
}

}  // namespace heddle
