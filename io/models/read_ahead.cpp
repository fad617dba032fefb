#include "io/models/read_ahead.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

class ReadAhead {
 public:
  ReadAhead(std::vector<TensorShard> order, int64_t files, ShardsSource read)
      : order_(std::move(order)), read_(std::move(read)) {
    constexpr int64_t most_reads = 32;
    int64_t all = 0;
    for (const TensorShard& shard : order_) all += shard.size();
    least_values_ = std::max(all / most_reads, std::min<int64_t>(files << 20, 1 << 28));
  }

  void operator()(const TensorShard& shard, std::span<float> values) {
    if (shard != order_.at(next_)) throw Error("internal error: {} is read out of its order", shard.name);
    if (next_++ == end_) read_more();
    std::copy_n(values_.begin() + used_, values.size(), values.begin());
    used_ += std::ssize(values);
    if (next_ == order_.size()) values_ = std::vector<float>();
  }

 private:
  void read_more() {
    const size_t first = end_;
    int64_t count = 0;
    while (end_ < order_.size() && count < least_values_) count += order_[end_++].size();
    values_.resize(count);
    used_ = 0;
    read_(std::span(order_).subspan(first, end_ - first), values_);
  }

  std::vector<TensorShard> order_;
  ShardsSource read_;
  int64_t least_values_;
  size_t next_ = 0;
  size_t end_ = 0;  ///< of the shards that have been read
  std::vector<float> values_;
  int64_t used_ = 0;
};

}  // namespace

ShardSource read_ahead(std::vector<TensorShard> order, int64_t files, ShardsSource read) {
  return ReadAhead(std::move(order), files, std::move(read));
}

}  // namespace heddle
