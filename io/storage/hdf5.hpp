/// heddle's HDF5 files: vectors and matrices under paths, and attributes on the root. Use from one thread.
#pragma once

#include <set>
#include <vector>

#include "io/storage/files.hpp"
#include "io/storage/hdf5_handle.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/core/tensor_shard.hpp"

namespace heddle {

/// A kind of file. Its metadata always has HDF5's own checksums; `checksums` says what covers the rest.
struct Format {
  enum class Checksums {
    external,    ///< nothing inside it: an index holds its checksum
    per_chunk,   ///< Fletcher-32 on each chunk, so that any part can be checked and other tools can edit it
    whole_file,  ///< an embedded checksum of every byte, checked on opening
  };

  std::string_view kind;
  int64_t version;
  Checksums checksums;
};

/// A later version of heddle wrote the file. It is not damaged, and must not be set aside or replaced.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

/// Equal calls give equal bytes. Every failure is an Error, after which the file is of no use.
class Hdf5Writer {
 public:
  /// Where a rectangle of a virtual dataset lies: all of `dataset` in `file`, a path from this file's folder.
  struct Source {
    TensorShard shard;
    std::string file;
    std::string dataset;
  };

  Hdf5Writer(const fs::path& path, const Format& format);

  void set(const std::string& attribute, std::string_view text);
  void set(const std::string& attribute, int64_t number);
  void set(const std::string& attribute, std::span<const int64_t> numbers);

  template <class T>
  void write(const TensorShard& tensor, std::span<const T> values) {
    write(tensor, hdf5_type(T{}), values.data());
  }

  template <class T>
  void write(const std::string& name, std::span<const T> values) {
    write(whole(name, {std::ssize(values)}), values);
  }

  /// Asks `source` for the tensor a few rows at a time.
  void stream(const TensorShard& tensor, const ShardSource& source);
  /// A dataset of floats that shows other files' datasets, and NaN where one is missing.
  void write_virtual(const TensorShard& tensor, std::span<const Source> sources);

  /// Leaves the file complete and on the disk.
  void close();

 private:
  Hdf5Handle creation_list(Hdf5Id list_class) const;
  Hdf5Handle create(const TensorShard& tensor, Hdf5Id type);
  Hdf5Handle create(const TensorShard& tensor, Hdf5Id type, const Hdf5Handle& properties);
  void write(const TensorShard& tensor, Hdf5Id type, const void* values);
  void write_rows(const Hdf5Handle& dataset, const TensorShard& rows, Hdf5Id type, const void* values) const;
  void set(const std::string& attribute, Hdf5Id type, const Hdf5Handle& space, const void* values);

  Hdf5Calls calls_;
  Format::Checksums checksums_;
  Hdf5Handle file_;
  std::set<std::string> groups_;  ///< made so far; asking HDF5 takes an eighth of a small checkpoint's time
};

/// Wrong bytes are an InputError that names the file, and a read that fails is an Error. Nothing read is
/// larger than the file.
class Hdf5Reader {
 public:
  /// Refuses a file of another kind or, with NewerFormat, of a newer version. If the file is small beside the
  /// number of `datasets` that will be read, it is read whole at once.
  Hdf5Reader(const fs::path& path, const Format& format, int64_t datasets = 0);

  bool has(const std::string& attribute) const;
  std::string text(const std::string& attribute) const;
  int64_t number(const std::string& attribute) const;
  std::vector<int64_t> numbers(const std::string& attribute) const;

  /// Gives an attribute's text to `parser`, and blames the file for whatever that throws.
  template <class Parser>
  auto parse(const std::string& attribute, Parser parser) const {
    const std::string found = text(attribute);
    try {
      return parser(found);
    } catch (const std::exception& error) {
      throw InputError("{}: the attribute {} is damaged: {}", calls_.file().string(), attribute,
                       error.what());
    }
  }

  /// The paths of all datasets.
  std::vector<std::string> names() const;
  TensorShard tensor(const std::string& name) const;
  /// The byte of the file from which a dataset's values lie end to end. One in chunks has none.
  int64_t address(const std::string& name) const;

  /// Reads a rectangle into rows that begin `stride` elements apart.
  template <class T>
  void read(const TensorShard& shard, std::span<T> values, int64_t stride) const {
    read(shard, hdf5_type(T{}), values.data(), stride);
  }

  /// All of a dataset, as a vector or a string.
  template <class Container>
  Container read(const std::string& name) const {
    const TensorShard all = tensor(name);
    Container values(all.size(), {});
    read(all, std::span(values), all.cols.size());
    return values;
  }

 private:
  void check_format(const Format& format) const;
  Hdf5Handle open(const std::string& path) const;
  Hdf5Handle open_attribute(const std::string& name) const;
  TensorShard describe(const Hdf5Handle& dataset, const std::string& name) const;
  /// HDF5 may convert between widths, but not between integers, floating-point numbers and text.
  void require_class(const Hdf5Handle& stored, Hdf5Id wanted, const std::string& name) const;
  /// Refuses more elements than the file could hold.
  std::vector<int64_t> shape_of(const Hdf5Handle& space, const std::string& name) const;
  void read(const TensorShard& shard, Hdf5Id type, void* values, int64_t stride) const;

  Hdf5Calls calls_;
  Hdf5Handle file_;
  int64_t file_bytes_ = 0;
};

/// Whether this is a regular file in HDF5's format, of any kind.
bool is_hdf5(const fs::path& path);

/// Throws an InputError that names the file unless the shard is of a tensor with the stored one's shape.
void require_same_shape(const fs::path& file, const TensorShard& stored, const TensorShard& wanted);

/// A shard as a whole tensor of its own.
inline TensorShard alone(const TensorShard& shard) {
  std::vector<int64_t> shape{shard.rows.size(), shard.cols.size()};
  shape.resize(shard.shape.size());
  return whole(shard.name, shape);
}

/// A tensor as blocks of whole rows of about a megabyte, which are its chunks in a file.
std::vector<TensorShard> row_blocks(const TensorShard& tensor);

}  // namespace heddle
