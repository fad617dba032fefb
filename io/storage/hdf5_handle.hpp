/// The owner of HDF5's handles, and the one place where its statuses are checked.
#pragma once

#include <utility>

#include "io/storage/files.hpp"
#include "parallel/core/tensor_shard.hpp"

namespace heddle {

using Hdf5Id = int64_t;  ///< hid_t

/// The elements of a dataset are float, int64_t, int32_t or, for bytes, char.
Hdf5Id hdf5_type(float element);
Hdf5Id hdf5_type(int64_t element);
Hdf5Id hdf5_type(int32_t element);
Hdf5Id hdf5_type(char element);

class Hdf5Handle {
 public:
  Hdf5Handle() = default;
  explicit Hdf5Handle(Hdf5Id id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, none)) {}
  Hdf5Handle& operator=(Hdf5Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() { close(); }

  operator Hdf5Id() const { return id_; }

  /// Returns HDF5's status. The handle is given up either way: closing it again after a failure would crash.
  int close();

 private:
  static constexpr Hdf5Id none = -1;

  Hdf5Id id_ = none;
};

/// The calls made on behalf of one file. A failure names it, with the system's cause where there is one.
class Hdf5Calls {
 public:
  enum class Purpose { reading, writing };

  /// Sets the library up, the first time.
  Hdf5Calls(fs::path file, Purpose purpose);

  const fs::path& file() const { return file_; }

  /// Passes on a result that is not negative.
  int64_t check(int64_t result) const;
  Hdf5Handle own(Hdf5Id id) const { return Hdf5Handle(check(id)); }

  /// The properties that the file is opened or made with.
  Hdf5Handle access_list() const;
  /// The space of a whole tensor, with this shard of it selected.
  Hdf5Handle space(const TensorShard& shard) const;

 private:
  fs::path file_;
  Purpose purpose_;
};

}  // namespace heddle
