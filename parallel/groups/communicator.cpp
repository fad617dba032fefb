#include "parallel/groups/communicator.hpp"

#include <mpi.h>

#include <array>
#include <limits>
#include <numeric>

#include "parallel/core/messages.hpp"
#include "parallel/groups/progress_thread.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

using Bytes = std::span<std::byte>;
using Requests = std::vector<MPI_Request>;

/// Starts some requests, or does some work and starts none.
using Operation = std::function<void(MPI_Comm, Requests&)>;

enum class Order { in_order, immediately };

/// An exchange may overtake a collective call, so their messages are kept apart.
constexpr int exchange_tag = 0;
constexpr int collective_tag = 1;

/// MPI counts in an int, so `post` gets a gigabyte at a time.
void in_messages(Bytes bytes, const std::function<int(std::byte*, int count)>& post) {
  constexpr size_t longest = size_t{1} << 30;
  for (size_t done = 0; done < bytes.size(); done += longest)
    check_mpi(post(&bytes[done], static_cast<int>(std::min(longest, bytes.size() - done))));
}

/// Sends are synchronous, as NCCL's are, so that what runs here at one size runs anywhere at any size.
Operation post_transfer(Transfer::Direction direction, int peer, Bytes bytes, int tag = collective_tag) {
  return [=](MPI_Comm handle, Requests& requests) {
    in_messages(bytes, [&](std::byte* first, int count) {
      MPI_Request* request = &requests.emplace_back();
      return direction == send ? MPI_Issend(first, count, MPI_BYTE, peer, tag, handle, request)
                               : MPI_Irecv(first, count, MPI_BYTE, peer, tag, handle, request);
    });
  };
}

/// Sends go first. A peer that got our clear-to-send before our request-to-send would start its data at once,
/// and its own clear-to-send would queue behind that data: a socket would then carry one direction at a time.
Operation post_transfers(std::vector<Transfer> all, int tag) {
  std::stable_partition(all.begin(), all.end(),
                        [](const Transfer& transfer) { return transfer.direction == send; });
  return [transfers = std::move(all), tag](MPI_Comm handle, Requests& requests) {
    for (const auto& [direction, peer, tensor] : transfers)
      post_transfer(direction, peer, Bytes(tensor.data, tensor.bytes()), tag)(handle, requests);
  };
}

Operation post_broadcast(Bytes bytes, int from) {
  return [=](MPI_Comm handle, Requests& requests) {
    in_messages(bytes, [&](std::byte* first, int count) {
      return MPI_Ibcast(first, count, MPI_BYTE, from, handle, &requests.emplace_back());
    });
  };
}

void post_barrier(MPI_Comm handle, Requests& requests) {
  check_mpi(MPI_Ibarrier(handle, &requests.emplace_back()));
}

bool all_done(Requests& requests) {
  while (!requests.empty()) {
    int done = 0;
    check_mpi(MPI_Test(&requests.back(), &done, MPI_STATUS_IGNORE));
    if (done == 0) return false;
    requests.pop_back();
  }
  return true;
}

}  // namespace

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("MPI failed: {}", text.data());
}

struct Communicator::Shared {
  Shared(std::shared_ptr<ProgressThread> its_progress, const std::function<int(MPI_Comm*)>& make)
      : progress(std::move(its_progress)) {
    const std::unique_lock lock = progress->lock_mpi();
    check_mpi(make(&handle));
    check_mpi(MPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN));
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  ~Shared() {
    const std::unique_lock lock = progress->lock_mpi();
    // Freeing is collective, and a rank that is unwinding has nobody to do it with.
    if (std::uncaught_exceptions() == 0) MPI_Comm_free(&handle);
  }

  /// Each operation starts once the requests of the one before have finished.
  Pending start(std::vector<Operation> operations, const char* what, Order order = Order::in_order,
                bool in_background = false) {
    const bool ordered = order == Order::in_order;
    const int64_t number = ordered ? calls_started++ : 0;
    Pending pending = progress->start(
        [this, ordered, number, all = std::move(operations), next = size_t{0},
         requests = Requests()]() mutable {
          if (ordered && calls_finished != number) return false;
          while (all_done(requests)) {
            if (next == all.size()) {
              if (ordered) ++calls_finished;
              return true;
            }
            all[next++](handle, requests);
          }
          return false;
        },
        what);
    if (in_background) progress->wake();
    return pending;
  }

  std::shared_ptr<ProgressThread> progress;
  MPI_Comm handle = MPI_COMM_NULL;
  int64_t calls_started = 0;
  int64_t calls_finished = 0;
};

Communicator::Communicator(std::shared_ptr<Shared> shared, int host)
    : shared_(std::move(shared)), host_(host) {
  const std::unique_lock lock = shared_->progress->lock_mpi();
  check_mpi(MPI_Comm_rank(shared_->handle, &rank_));
  check_mpi(MPI_Comm_size(shared_->handle, &size_));
}

Communicator Communicator::everyone(std::shared_ptr<ProgressThread> progress) {
  const auto copy = [](MPI_Comm* made) { return MPI_Comm_dup(MPI_COMM_WORLD, made); };
  return Communicator(std::make_shared<Shared>(std::move(progress), copy));
}

Communicator Communicator::split(int color) const {
  if (size_ == 1) return {};
  // MPI can only split in a call that blocks, and holds up heartbeats. So the barrier does the waiting.
  barrier();
  const auto part = [&](MPI_Comm* made) { return MPI_Comm_split(shared_->handle, color, rank_, made); };
  return Communicator(std::make_shared<Shared>(shared_->progress, part), host_);
}

Communicator Communicator::same_host() const {
  if (size_ == 1) return {};
  const auto part = [&](MPI_Comm* made) {
    return MPI_Comm_split_type(shared_->handle, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, made);
  };
  return Communicator(std::make_shared<Shared>(shared_->progress, part), host_);
}

Communicator Communicator::in_background() const {
  Communicator copy = *this;
  copy.background_ = true;
  return copy;
}

Communicator Communicator::on_host(int number) const {
  Communicator copy = *this;
  copy.host_ = number;
  return copy;
}

std::vector<int> Communicator::hosts() const { return gather_numbers(host_); }

Pending Communicator::send_receive(std::span<const Transfer> transfers) const {
  if (transfers.empty()) return {};
  return shared_->start({post_transfers({transfers.begin(), transfers.end()}, exchange_tag)}, "a transfer",
                        Order::immediately, background_);
}

Pending Communicator::start(const std::vector<Round>& rounds, const char* what) const {
  if (size_ == 1) {
    for (const Round& round : rounds) {
      if (round.then) round.then();
    }
    return {};
  }
  std::vector<Operation> operations;
  bool burst = false;
  for (const auto& [transfers, then] : rounds) {
    burst |= std::ssize(transfers) > 2 * int64_t{size_ - 1};
    operations.push_back(post_transfers(transfers, collective_tag));
    if (then) operations.emplace_back([work = then](MPI_Comm, Requests&) { work(); });
  }
  // After a burst of messages, Open MPI may still hold acknowledgements that go out only inside its calls. A
  // rank that stopped calling then would keep its peers waiting for as long as it computes.
  if (burst) operations.emplace_back(post_barrier);
  return shared_->start(std::move(operations), what, Order::in_order, background_);
}

void Communicator::barrier() const {
  if (size_ > 1) shared_->start({post_barrier}, "a barrier").wait();
}

void Communicator::broadcast_bytes(Bytes bytes, int from) const {
  if (size_ > 1) shared_->start({post_broadcast(bytes, from)}, "a broadcast").wait();
}

void Communicator::all_reduce(std::span<double> values, const Combine& combine) const {
  if (size_ == 1) return;
  std::vector<double> later(values.size());
  std::vector<Operation> operations;
  int distance = 1;
  for (; rank_ % (2 * distance) == 0 && distance < size_; distance *= 2) {
    if (rank_ + distance >= size_) continue;
    operations.push_back(post_transfer(receive, rank_ + distance, std::as_writable_bytes(std::span(later))));
    operations.emplace_back([&](MPI_Comm, Requests&) { combine(values, later); });
  }
  if (rank_ > 0) operations.push_back(post_transfer(send, rank_ - distance, std::as_writable_bytes(values)));
  operations.push_back(post_broadcast(std::as_writable_bytes(values), 0));
  shared_->start(std::move(operations), "the other ranks' results").wait();
}

std::vector<int> Communicator::gather_numbers(int own) const {
  std::vector<int> all(size_, own);
  const Operation gather = [&](MPI_Comm handle, Requests& requests) {
    check_mpi(MPI_Iallgather(&own, 1, MPI_INT, all.data(), 1, MPI_INT, handle, &requests.emplace_back()));
  };
  if (size_ > 1) shared_->start({gather}, "the other ranks' results").wait();
  return all;
}

std::vector<std::string> Communicator::all_gather(const std::string& text) const {
  if (size_ == 1) return {text};
  constexpr int64_t most = std::numeric_limits<int>::max();
  const std::vector<int> sizes = gather_numbers(static_cast<int>(std::min(std::ssize(text), most)));
  const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  std::vector<std::string> texts;
  if (total >= most) {
    for (int member = 0; member < size_; ++member)
      texts.push_back(broadcast(member == rank_ ? text : "", member));
    return texts;
  }
  std::vector<int> starts(size_);
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  std::string all(total, '\0');
  const Operation gather = [&](MPI_Comm handle, Requests& requests) {
    check_mpi(MPI_Iallgatherv(text.data(), sizes[rank_], MPI_BYTE, all.data(), sizes.data(), starts.data(),
                              MPI_BYTE, handle, &requests.emplace_back()));
  };
  shared_->start({gather}, "the other ranks' results").wait();
  for (int member = 0; member < size_; ++member) texts.push_back(all.substr(starts[member], sizes[member]));
  return texts;
}

std::string Communicator::transfer_text(Transfer::Direction direction, int peer, std::string text) const {
  const auto transfer = [&](Bytes bytes) {
    shared_->start({post_transfer(direction, peer, bytes, exchange_tag)}, "a transfer", Order::immediately)
        .wait();
  };
  size_t length = text.size();
  transfer(std::as_writable_bytes(std::span(&length, 1)));
  text.resize(length);
  transfer(std::as_writable_bytes(std::span(text)));
  return text;
}

std::string Communicator::ask_root(const std::string& text,
                                   const std::function<std::string(const std::string&)>& answer) const {
  if (rank_ != 0) {
    transfer_text(send, 0, text);
    return transfer_text(receive, 0);
  }
  std::string own = answer(text);
  for (int member = 1; member < size_; ++member)
    transfer_text(send, member, answer(transfer_text(receive, member)));
  return own;
}

void Communicator::gather_to_root(const std::string& text,
                                  const std::function<void(const std::string&)>& consume) const {
  ask_root(text, [&](const std::string& given) {
    consume(given);
    return std::string();
  });
}

}  // namespace heddle
