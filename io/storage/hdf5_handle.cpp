#include "io/storage/hdf5_handle.hpp"

#include <hdf5.h>

#include <array>

#include "parallel/core/messages.hpp"

namespace heddle {

static_assert(std::is_same_v<Hdf5Id, hid_t>);

namespace {

struct Cause {
  std::string text;
  bool of_the_system = false;  ///< a call to it failed, and the file's bytes may be right
};

/// The innermost entry of HDF5's error stack or, where that quotes the system, the system's words alone.
Cause last_cause() {
  std::string cause;
  const H5E_walk2_t keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  // HDF5 1.14 does not say which filter, and Fletcher-32 is the only one in heddle's files.
  if (cause == "filter returned failure during read") return {"a checksum does not match"};

  constexpr std::string_view quote = "error message = '";
  const size_t found = cause.rfind(quote);
  if (found == std::string::npos) return {cause};
  const size_t begin = found + quote.size();
  return {cause.substr(begin, cause.find('\'', begin) - begin), true};
}

}  // namespace

Hdf5Id hdf5_type(float /*element*/) { return H5T_NATIVE_FLOAT; }
Hdf5Id hdf5_type(int64_t /*element*/) { return H5T_NATIVE_INT64; }
Hdf5Id hdf5_type(int32_t /*element*/) { return H5T_NATIVE_INT32; }
Hdf5Id hdf5_type(char /*element*/) { return H5T_NATIVE_UINT8; }

int Hdf5Handle::close() { return id_ == none ? 0 : H5Idec_ref(std::exchange(id_, none)); }

Hdf5Calls::Hdf5Calls(fs::path file, Purpose purpose) : file_(std::move(file)), purpose_(purpose) {
  // At exit HDF5 would close again a file whose close has failed, and crash. Only the first call counts.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

int64_t Hdf5Calls::check(int64_t result) const {
  if (result >= 0) return result;
  const Cause cause = last_cause();
  if (purpose_ == Purpose::writing) throw Error("cannot write {}: {}", file_.string(), cause.text);
  if (cause.of_the_system && fs::exists(file_)) throw Error("cannot read {}: {}", file_.string(), cause.text);
  throw InputError("{} is damaged or unreadable: {}", file_.string(), cause.text);
}

Hdf5Handle Hdf5Calls::access_list() const {
  Hdf5Handle list = own(H5Pcreate(H5P_FILE_ACCESS));
  // No file is read while it is written, and Lustre and NFS may have no locks.
  check(H5Pset_file_locking(list, false, true));
  if (purpose_ == Purpose::writing) {
    check(H5Pset_libver_bounds(list, H5F_LIBVER_V110, H5F_LIBVER_V110));
    // With no values held back, a full disk fails the write and not the dataset's close.
    check(H5Pset_cache(list, 0, 0, 0, 0));
    check(H5Pset_sieve_buf_size(list, 0));
  }
  return list;
}

Hdf5Handle Hdf5Calls::space(const TensorShard& shard) const {
  const auto sizes = [](int64_t rows, int64_t cols) {
    return std::array{static_cast<hsize_t>(rows), static_cast<hsize_t>(cols)};
  };
  const std::vector<hsize_t> shape(shard.shape.begin(), shard.shape.end());
  Hdf5Handle space = own(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes(shard.rows.begin, shard.cols.begin).data(), nullptr,
                            sizes(shard.rows.size(), shard.cols.size()).data(), nullptr));
  return space;
}

}  // namespace heddle
