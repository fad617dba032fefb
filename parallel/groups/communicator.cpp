#include "parallel/groups/communicator.hpp"

#include <array>

#include "parallel/core/messages.hpp"
#include "parallel/groups/progress_thread.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

/// MPI counts in an int.
constexpr int64_t longest_message = int64_t{1} << 30;

/// An exchange may overtake a collective call, so their messages are kept apart.
constexpr int exchange_tag = 0;
constexpr int collective_tag = 1;

/// Sends go first. A peer that got our clear-to-send before our request-to-send would start its data at once,
/// and its own clear-to-send would queue behind that data: a socket would then carry one direction at a time.
auto post_transfers(std::vector<Transfer> all, int tag) {
  std::stable_partition(all.begin(), all.end(),
                        [](const Transfer& transfer) { return transfer.direction == send; });
  return [transfers = std::move(all), tag](MPI_Comm handle, std::vector<MPI_Request>& requests) {
    for (const auto& [direction, peer, tensor] : transfers) {
      for (int64_t done = 0; done < tensor.bytes(); done += longest_message) {
        const int bytes = static_cast<int>(std::min(longest_message, tensor.bytes() - done));
        MPI_Request* request = &requests.emplace_back();
        // Sends are synchronous, as NCCL's are, so that what runs here at one size runs anywhere at any size.
        check_mpi(direction == send
                      ? MPI_Issend(tensor.data + done, bytes, MPI_BYTE, peer, tag, handle, request)
                      : MPI_Irecv(tensor.data + done, bytes, MPI_BYTE, peer, tag, handle, request));
      }
    }
  };
}

void post_barrier(MPI_Comm handle, std::vector<MPI_Request>& requests) {
  check_mpi(MPI_Ibarrier(handle, &requests.emplace_back()));
}

bool all_done(std::vector<MPI_Request>& requests) {
  if (requests.empty()) return true;
  int done = 0;
  check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
  if (done != 0) requests.clear();
  return done != 0;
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
  explicit Shared(std::shared_ptr<ProgressThread> its_progress) : progress(std::move(its_progress)) {}
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  ~Shared() {
    const std::unique_lock lock = progress->lock_mpi();
    // Freeing is collective, and a rank that is unwinding has nobody to do it with.
    if (std::uncaught_exceptions() == 0) MPI_Comm_free(&handle);
  }

  std::shared_ptr<ProgressThread> progress;
  MPI_Comm handle = MPI_COMM_NULL;
  int64_t calls_started = 0;
  int64_t calls_finished = 0;
};

Communicator::Communicator(std::shared_ptr<ProgressThread> progress,
                           const std::function<int(MPI_Comm*)>& make)
    : shared_(std::make_shared<Shared>(std::move(progress))) {
  const std::unique_lock lock = shared_->progress->lock_mpi();
  check_mpi(make(&shared_->handle));
  check_mpi(MPI_Comm_set_errhandler(shared_->handle, MPI_ERRORS_RETURN));
  check_mpi(MPI_Comm_rank(shared_->handle, &rank_));
  check_mpi(MPI_Comm_size(shared_->handle, &size_));
}

Communicator Communicator::everyone(std::shared_ptr<ProgressThread> progress) {
  return {std::move(progress), [](MPI_Comm* copy) { return MPI_Comm_dup(MPI_COMM_WORLD, copy); }};
}

Communicator Communicator::split(int color) const {
  if (size_ == 1) return {};
  // MPI can only split in a call that blocks, and holds up heartbeats. So the barrier does the waiting.
  barrier();
  return {shared_->progress,
          [&](MPI_Comm* part) { return MPI_Comm_split(shared_->handle, color, rank_, part); }};
}

Communicator Communicator::same_host() const {
  if (size_ == 1) return {};
  return {shared_->progress, [&](MPI_Comm* part) {
            return MPI_Comm_split_type(shared_->handle, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, part);
          }};
}

Communicator Communicator::in_background() const {
  Communicator copy = *this;
  copy.background_ = true;
  return copy;
}

/// Each operation starts once the requests of the one before have finished.
Pending Communicator::start(std::vector<Operation> operations, Order order, const char* what) const {
  Shared& shared = *shared_;
  const bool ordered = order == Order::in_order;
  const int64_t number = ordered ? shared.calls_started++ : 0;
  Pending pending = shared.progress->start(
      [&shared, ordered, number, all = std::move(operations), next = size_t{0},
       requests = Requests()]() mutable {
        if (ordered && shared.calls_finished != number) return false;
        while (all_done(requests)) {
          if (next == all.size()) {
            if (ordered) ++shared.calls_finished;
            return true;
          }
          all[next++](shared.handle, requests);
        }
        return false;
      },
      what);
  if (background_) shared.progress->wake();
  return pending;
}

Pending Communicator::send_receive(std::span<const Transfer> transfers) const {
  if (transfers.empty()) return {};
  return start({post_transfers({transfers.begin(), transfers.end()}, exchange_tag)}, Order::immediately,
               "a transfer");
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
    operations.emplace_back(post_transfers(transfers, collective_tag));
    if (then) operations.emplace_back([work = then](MPI_Comm, Requests&) { work(); });
  }
  // After a burst of messages, Open MPI may still hold acknowledgements that go out only inside its calls. A
  // rank that stopped calling then would keep its peers waiting for as long as it computes.
  if (burst) operations.emplace_back(post_barrier);
  return start(std::move(operations), Order::in_order, what);
}

void Communicator::barrier() const {
  if (size_ > 1) start({post_barrier}, Order::in_order, "a barrier").wait();
}

template <class T>
std::vector<T> Communicator::gather_equal(std::span<const T> own) const {
  if (size_ == 1) return {own.begin(), own.end()};
  std::vector<T> all(own.size() * size_);
  const int bytes = static_cast<int>(own.size_bytes());
  const Operation gather = [&](MPI_Comm handle, Requests& requests) {
    check_mpi(MPI_Iallgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, handle,
                             &requests.emplace_back()));
  };
  start({gather}, Order::in_order, "the other ranks' results").wait();
  return all;
}

std::vector<std::string> Communicator::all_gather(const std::string& text) const {
  const std::vector<size_t> sizes = gather_equal<size_t>(std::array{text.size()});
  std::string padded = text;
  padded.resize(std::ranges::max(sizes));
  const std::vector<char> all = gather_equal<char>(padded);
  std::vector<std::string> texts;
  for (const size_t size : sizes) texts.emplace_back(all.data() + texts.size() * padded.size(), size);
  return texts;
}

std::vector<double> Communicator::all_gather(std::span<const double> values) const {
  return gather_equal(values);
}

void Communicator::gather_to_root(const std::string& text,
                                  const std::function<void(const std::string&)>& consume) const {
  const std::vector<int64_t> sizes = gather_equal<int64_t>(std::array{std::ssize(text)});
  const auto transfer = [&](Transfer::Direction direction, int peer, std::string bytes, int64_t size) {
    const int64_t words = divide_up(size, size_of(DType::fp32));
    bytes.resize(words * size_of(DType::fp32));
    const Tensor tensor{reinterpret_cast<std::byte*>(bytes.data()), DType::fp32, words, 1};
    send_receive(std::array{Transfer{direction, peer, tensor}}).wait();
    return bytes.substr(0, size);
  };
  if (rank_ != 0) return void(transfer(send, 0, text, sizes[rank_]));
  consume(text);
  for (int member = 1; member < size_; ++member) consume(transfer(receive, member, "", sizes[member]));
}

}  // namespace heddle
