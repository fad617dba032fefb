#include <fmt/ranges.h>
#include <hdf5.h>

#include "io/storage/checksum.hpp"
#include "io/storage/hdf5.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

bool is_hdf5(const fs::path& path) {
  const Hdf5Calls calls(path, Hdf5Calls::Purpose::reading);
  return fs::is_regular_file(path) && calls.check(H5Fis_hdf5(path.c_str())) != 0;
}

void require_same_shape(const fs::path& file, const TensorShard& stored, const TensorShard& wanted) {
  if (stored.shape == wanted.shape) return;
  throw InputError("{}: {} has the shape [{}], not [{}]", file.string(), wanted.name,
                   fmt::join(stored.shape, ", "), fmt::join(wanted.shape, ", "));
}

Hdf5Reader::Hdf5Reader(const fs::path& path, const Format& format, int64_t datasets)
    : calls_(path, Hdf5Calls::Purpose::reading) {
  require_regular_file(path);
  // The embedded checksum is checked first, so that HDF5 never parses a damaged file that has one.
  const bool self_checked = format.checksums == Format::Checksums::whole_file && has_embedded_checksum(path);
  if (self_checked && !embedded_checksum_matches(path)) {
    throw InputError("{} is corrupt or cut short: its checksum does not match", path.string());
  }
  file_bytes_ = static_cast<int64_t>(fs::file_size(path));
  // Where an index holds the checksum, that has already told what the file is.
  if (format.checksums != Format::Checksums::external && !is_hdf5(path)) {
    throw InputError("{} is not a heddle {}: it is {}", path.string(), format.kind,
                     file_bytes_ == 0 ? "empty" : "not an HDF5 file");
  }
  // Finding a dataset takes a few round trips, in which a cluster's file system would deliver so many bytes.
  constexpr int64_t bytes_per_dataset = 1 << 19;
  const Hdf5Handle access = calls_.access_list();
  if (file_bytes_ < std::min<int64_t>(datasets * bytes_per_dataset, 1 << 26))
    calls_.check(H5Pset_fapl_core(access, bytes_per_dataset, /*backing_store=*/false));
  file_ = calls_.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  check_format(format);
  if (format.checksums == Format::Checksums::whole_file && !self_checked) {
    throw InputError("{} is corrupt: its checksum is gone", path.string());
  }
}

void Hdf5Reader::check_format(const Format& format) const {
  const std::string file = calls_.file();
  const std::string expected = fmt::format("heddle {}", format.kind);
  if (!has("format")) {
    throw InputError("{} is not a {}: another program wrote it", file, expected);
  }
  if (const std::string found = text("format"); found != expected) {
    throw InputError("{} is a {:.80}, not a {}", file, found, expected);
  }
  if (const int64_t version = number("format_version"); version > format.version) {
    throw NewerFormat("{} has format version {}, and this heddle reads up to {}; use a newer heddle", file,
                      version, format.version);
  }
}

std::string Hdf5Reader::text(const std::string& attribute) const {
  const Hdf5Handle handle = open_attribute(attribute);
  const Hdf5Handle type = calls_.own(H5Aget_type(handle));
  const size_t bytes = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || std::cmp_greater(bytes, file_bytes_) ||
      H5Sget_simple_extent_npoints(calls_.own(H5Aget_space(handle))) != 1) {
    throw InputError("{}: the attribute {} is not one string", calls_.file().string(), attribute);
  }
  if (calls_.check(H5Tis_variable_str(type)) != 0) {  // as h5py writes a str
    char* letters = nullptr;
    calls_.check(H5Aread(handle, type, static_cast<void*>(&letters)));
    const std::unique_ptr<char, herr_t (*)(void*)> owner(letters, H5free_memory);
    return letters != nullptr ? letters : "";
  }
  std::string text(bytes, '\0');
  calls_.check(H5Aread(handle, type, text.data()));
  return text.substr(0, text.find('\0'));
}

int64_t Hdf5Reader::number(const std::string& attribute) const {
  const std::vector<int64_t> all = numbers(attribute);
  if (all.size() != 1) {
    throw InputError("{}: the attribute {} is not one number", calls_.file().string(), attribute);
  }
  return all.front();
}

std::vector<int64_t> Hdf5Reader::numbers(const std::string& attribute) const {
  const Hdf5Handle handle = open_attribute(attribute);
  require_class(calls_.own(H5Aget_type(handle)), hdf5_type(int64_t{}), "the attribute " + attribute);
  const Hdf5Handle space = calls_.own(H5Aget_space(handle));
  shape_of(space, attribute);
  std::vector<int64_t> all(calls_.check(H5Sget_simple_extent_npoints(space)));
  if (!all.empty()) calls_.check(H5Aread(handle, hdf5_type(int64_t{}), all.data()));
  return all;
}

std::vector<std::string> Hdf5Reader::names() const {
  std::vector<std::string> paths;
  const H5L_iterate_t collect = [](hid_t, const char* path, const H5L_info_t* link, void* list) {
    if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(path);
    return 0;
  };
  calls_.check(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::erase_if(paths, [&](const std::string& path) { return H5Iget_type(open(path)) != H5I_DATASET; });
  return paths;
}

TensorShard Hdf5Reader::tensor(const std::string& name) const {
  const Hdf5Handle dataset = open(name);
  TensorShard tensor = describe(dataset, name);
  // HDF5 would make up fill values, with no error.
  if (tensor.size() > 0 && H5Dget_storage_size(dataset) == 0) {
    throw InputError("{}: {} has no values in this file: it is virtual, damaged or was never written",
                     calls_.file().string(), name);
  }
  return tensor;
}

int64_t Hdf5Reader::address(const std::string& name) const {
  return calls_.check(static_cast<int64_t>(H5Dget_offset(open(name))));  // HADDR_UNDEF is -1
}

void Hdf5Reader::read(const TensorShard& shard, Hdf5Id type, void* values, int64_t stride) const {
  const Hdf5Handle dataset = open(shard.name);
  require_same_shape(calls_.file(), describe(dataset, shard.name), shard);
  require_class(calls_.own(H5Dget_type(dataset)), type, shard.name);
  if (shard.size() == 0) return;
  TensorShard memory = alone(shard);
  if (memory.shape.size() == 2) memory.shape.back() = stride;
  calls_.check(H5Dread(dataset, type, calls_.space(memory), calls_.space(shard), H5P_DEFAULT, values));
}

Hdf5Handle Hdf5Reader::open(const std::string& path) const {
  return calls_.own(H5Oopen(file_, path.c_str(), H5P_DEFAULT));
}

bool Hdf5Reader::has(const std::string& attribute) const {
  return calls_.check(H5Aexists(file_, attribute.c_str())) != 0;
}

Hdf5Handle Hdf5Reader::open_attribute(const std::string& name) const {
  if (!has(name)) {
    throw InputError("{} has no attribute {}", calls_.file().string(), name);
  }
  return calls_.own(H5Aopen(file_, name.c_str(), H5P_DEFAULT));
}

void Hdf5Reader::require_class(const Hdf5Handle& stored, Hdf5Id wanted, const std::string& name) const {
  if (H5Tget_class(stored) == H5Tget_class(wanted)) return;
  throw InputError("{}: {} does not hold {}", calls_.file().string(), name,
                   H5Tget_class(wanted) == H5T_FLOAT ? "floating-point numbers" : "integers");
}

TensorShard Hdf5Reader::describe(const Hdf5Handle& dataset, const std::string& name) const {
  std::vector<int64_t> shape = shape_of(calls_.own(H5Dget_space(dataset)), name);
  if (shape.empty() || shape.size() > 2) {
    throw InputError("{}: {} is neither a vector nor a matrix", calls_.file().string(), name);
  }
  return whole(name, std::move(shape));
}

std::vector<int64_t> Hdf5Reader::shape_of(const Hdf5Handle& space, const std::string& name) const {
  std::vector<hsize_t> shape(calls_.check(H5Sget_simple_extent_ndims(space)));
  calls_.check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  // HDF5's own product of the lengths wraps around.
  hsize_t room = file_bytes_;
  for (const hsize_t length : shape) {
    if (length > room) {
      throw InputError("{} is damaged: {} claims the shape [{}], in a file of {} bytes",
                       calls_.file().string(), name, fmt::join(shape, ", "), file_bytes_);
    }
    room /= std::max<hsize_t>(length, 1);
  }
  return {shape.begin(), shape.end()};
}

}  // namespace heddle
