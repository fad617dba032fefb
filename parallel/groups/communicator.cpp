#include "parallel/groups/communicator.hpp"

#include <array>
#include <thread>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// MPI counts in an int.
constexpr int64_t longest_message = int64_t{1} << 30;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("MPI failed: {}", text.data());
}

/// MPI's own wait spins, and so starves the rank that it waits for wherever ranks outnumber cores.
void finish(std::span<MPI_Request> requests) {
  for (int done = requests.empty() ? 1 : 0; done == 0;) {
    check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
    if (done == 0) std::this_thread::yield();
  }
}

}  // namespace

Communicator::Communicator(MPI_Comm owned)
    : handle_(new MPI_Comm(owned), [](MPI_Comm* handle) {
        // Freeing is collective, and a rank that is unwinding has nobody to do it with.
        if (std::uncaught_exceptions() == 0) MPI_Comm_free(handle);
        delete handle;
      }) {
  check(MPI_Comm_set_errhandler(owned, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(owned, &rank_));
  check(MPI_Comm_size(owned, &size_));
}

Communicator Communicator::everyone() {
  MPI_Comm copy{};
  check(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
  return Communicator(copy);
}

Communicator Communicator::split(int color) const {
  if (size_ == 1) return {};
  MPI_Comm part{};
  check(MPI_Comm_split(*handle_, color, rank_, &part));
  return Communicator(part);
}

Communicator Communicator::same_host() const {
  if (size_ == 1) return {};
  MPI_Comm part{};
  check(MPI_Comm_split_type(*handle_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part));
  return Communicator(part);
}

void Communicator::exchange(std::span<const Transfer> transfers) const {
  std::vector<MPI_Request> requests;
  for (const auto& [direction, peer, tensor] : transfers) {
    for (int64_t done = 0; done < tensor.bytes(); done += longest_message) {
      const int bytes = static_cast<int>(std::min(longest_message, tensor.bytes() - done));
      MPI_Request* request = &requests.emplace_back();
      // Sends are synchronous, as NCCL's are, so that what runs here at one size runs anywhere at any size.
      check(direction == Transfer::Direction::send
                ? MPI_Issend(tensor.data + done, bytes, MPI_BYTE, peer, 0, *handle_, request)
                : MPI_Irecv(tensor.data + done, bytes, MPI_BYTE, peer, 0, *handle_, request));
    }
  }
  finish(requests);
}

void Communicator::barrier() const {
  if (size_ == 1) return;
  MPI_Request request{};
  check(MPI_Ibarrier(*handle_, &request));
  finish({&request, 1});
}

template <class T>
std::vector<T> Communicator::gather_equal(std::span<const T> own) const {
  if (size_ == 1) return {own.begin(), own.end()};
  std::vector<T> all(own.size() * size_);
  const int bytes = static_cast<int>(own.size_bytes());
  MPI_Request request{};
  check(MPI_Iallgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, *handle_, &request));
  finish({&request, 1});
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

void Communicator::sum(std::span<double> values) const {
  const std::vector<double> all = gather_equal<double>(values);
  std::ranges::fill(values, 0);
  for (size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
}

void Communicator::abort(int status) const {
  if (size_ > 1) MPI_Abort(*handle_, status);
  std::_Exit(status);
}

}  // namespace heddle
