#include "io/data/data_loader.hpp"

#include "parallel/core/messages.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// Of a dataset, whose examples are as they are trained on.
int64_t pairs_in_a_batch(const Mixture& mixture, size_t dataset, int64_t batch_tokens) {
  const Dataset& stored = mixture.datasets()[dataset];
  const Totals& examples = stored.is_text() ? mixture.sampled_totals()[dataset] : stored.training_totals();
  const int64_t tokens =
      mixture.datasets().size() > 1 ? batch_tokens : std::min(batch_tokens, examples.target_tokens);
  return divide_up(tokens, examples.target_tokens / examples.pairs);
}

/// More than a batch, so that a step has one exchange at most. Long texts take fewer than the usual number.
int64_t pairs_in_a_window(const Mixture& mixture, size_t dataset, int64_t batch_tokens) {
  constexpr int64_t usual_tokens = 1 << 20;
  const Totals& totals = mixture.datasets()[dataset].training_totals();
  const int64_t usual =
      std::min(DataSource::usual_window_pairs, divide_up(usual_tokens, totals.target_tokens / totals.pairs));
  return std::max(usual, pairs_in_a_batch(mixture, dataset, batch_tokens) * 5 / 4);
}

}  // namespace

DataLoader::DataLoader(const Mixture& mixture, const DataCursor& cursor, int64_t batch_tokens, uint64_t seed,
                       int threads, const DataReaders& readers)
    : all_gather_(readers.all_gather),
      batches_(sources_for(mixture, batch_tokens, readers), cursor, batch_tokens, seed),
      thread_(std::bind_front(&DataLoader::prefetch, this, threads)) {}

DataLoader::DataLoader(BatchSampler batches)
    : batches_(std::move(batches)), thread_(std::bind_front(&DataLoader::prefetch, this, 1)) {}

std::vector<DataSource> DataLoader::sources_for(const Mixture& mixture, int64_t batch_tokens,
                                                DataReaders readers) {
  readers.all_gather = std::bind_front(&DataLoader::await_exchange, this);
  std::vector<DataSource> sources = mixture.data_sources(readers);
  for (size_t i = 0; i < sources.size(); ++i)
    sources[i].window_pairs = pairs_in_a_window(mixture, i, batch_tokens);
  return sources;
}

/// A batch's first exchange is made in the call for the batch before it, and any others in its own call. That
/// does not depend on the threads' speeds, so all ranks make each in the same call.
GlobalBatch DataLoader::next() {
  std::unique_lock lock(mutex_);
  for (bool has_batch = false; !has_batch;) {
    changed_.wait(lock, [&] { return ready_.size() > 1 || to_exchange_ || failure_; });
    if (fails_alone_ || (failure_ && ready_.empty())) std::rethrow_exception(failure_);
    has_batch = !ready_.empty();
    if (ready_.size() > 1 || !to_exchange_) break;
    exchanged_ = all_gather_(*to_exchange_);
    to_exchange_.reset();
    changed_.notify_all();
  }
  GlobalBatch batch = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return batch;
}

std::vector<std::string> DataLoader::await_exchange(const std::string& own) {
  std::unique_lock lock(mutex_);
  to_exchange_ = own;
  changed_.notify_all();
  if (!changed_.wait(lock, stop_, [&] { return !to_exchange_; })) throw Error("the data loader has ended");
  return std::move(exchanged_);
}

void DataLoader::prefetch(int threads, const std::stop_token& stop) {
  start_threads(threads);
  stop_ = stop;
  try {
    while (!stop.stop_requested()) {
      GlobalBatch batch = batches_.next();
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(batch));
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < batches_ahead; });
    }
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    fails_alone_ = dynamic_cast<const Error*>(&error) == nullptr;
    changed_.notify_all();
  }
}

int64_t DataLoader::memory(const Mixture& mixture, int64_t batch_tokens) {
  constexpr int64_t bytes_per_token = 2 * sizeof(int32_t);  // a vector that grows may hold twice its size
  constexpr int64_t bytes_per_pair = 2 * (sizeof(Pair) + 2 * sizeof(int64_t));
  int64_t windows = 0;
  int64_t largest_batch = 0;
  for (size_t i = 0; i < mixture.datasets().size(); ++i) {
    const Totals& totals = mixture.datasets()[i].training_totals();
    const int64_t pair =
        divide_up(totals.source_tokens + totals.target_tokens, totals.pairs) * bytes_per_token +
        bytes_per_pair;
    // A window that moves is held three times.
    windows += pair * 3 * pairs_in_a_window(mixture, i, batch_tokens);
    largest_batch = std::max(largest_batch, pair * pairs_in_a_batch(mixture, i, batch_tokens));
  }
  // The caller holds the batch that it trains on, and the next.
  return windows + (batches_ahead + 2) * largest_batch;
}

}  // namespace heddle
