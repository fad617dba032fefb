#include <hdf5.h>

#include <limits>

#include "io/storage/checksum.hpp"
#include "io/storage/hdf5.hpp"

namespace heddle {

std::vector<TensorShard> row_blocks(const TensorShard& tensor) {
  constexpr int64_t block_elements = 1 << 18;
  if (tensor.size() == 0) return {};
  // The last chunk takes as much room as the others, so the rows are split evenly.
  const int64_t height = divide_up(tensor.rows.size(), divide_up(tensor.size(), block_elements));
  std::vector<TensorShard> blocks;
  for (int64_t row = tensor.rows.begin; row < tensor.rows.end; row += height) {
    blocks.push_back({tensor.name, tensor.shape, intersect({row, row + height}, tensor.rows), tensor.cols});
  }
  return blocks;
}

Hdf5Writer::Hdf5Writer(const fs::path& path, const Format& format)
    : calls_(path, Hdf5Calls::Purpose::writing), checksums_(format.checksums) {
  const Hdf5Handle creation = creation_list(H5P_FILE_CREATE);
  if (checksums_ == Format::Checksums::whole_file)
    calls_.check(H5Pset_userblock(creation, embedded_checksum_bytes));
  file_ = calls_.own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, calls_.access_list()));
  set("format", "heddle " + std::string(format.kind));
  set("format_version", format.version);
}

void Hdf5Writer::set(const std::string& attribute, std::string_view text) {
  const Hdf5Handle type = calls_.own(H5Tcopy(H5T_C_S1));
  calls_.check(H5Tset_size(type, text.size() + 1));
  calls_.check(H5Tset_cset(type, H5T_CSET_UTF8));
  set(attribute, type, calls_.own(H5Screate(H5S_SCALAR)), std::string(text).c_str());
}

void Hdf5Writer::set(const std::string& attribute, int64_t number) {
  set(attribute, hdf5_type(number), calls_.own(H5Screate(H5S_SCALAR)), &number);
}

void Hdf5Writer::set(const std::string& attribute, std::span<const int64_t> numbers) {
  set(attribute, hdf5_type(int64_t{}), calls_.space(whole(attribute, {std::ssize(numbers)})), numbers.data());
}

void Hdf5Writer::set(const std::string& attribute, Hdf5Id type, const Hdf5Handle& space, const void* values) {
  Hdf5Handle handle = calls_.own(H5Acreate2(file_, attribute.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  calls_.check(H5Awrite(handle, type, values));
  calls_.check(handle.close());
}

void Hdf5Writer::write(const TensorShard& tensor, Hdf5Id type, const void* values) {
  Hdf5Handle dataset = create(tensor, type);
  if (tensor.size() > 0) write_rows(dataset, tensor, type, values);
  calls_.check(dataset.close());
}

void Hdf5Writer::stream(const TensorShard& tensor, const ShardSource& source) {
  Hdf5Handle dataset = create(tensor, hdf5_type(float{}));
  std::vector<float> values;
  for (const TensorShard& block : row_blocks(tensor)) {
    values.resize(block.size());
    source(block, values);
    write_rows(dataset, block, hdf5_type(float{}), values.data());
  }
  calls_.check(dataset.close());
}

void Hdf5Writer::write_virtual(const TensorShard& tensor, std::span<const Source> sources) {
  constexpr float missing = std::numeric_limits<float>::quiet_NaN();
  const Hdf5Handle properties = creation_list(H5P_DATASET_CREATE);
  calls_.check(H5Pset_fill_value(properties, hdf5_type(missing), &missing));
  for (const Source& source : sources) {
    calls_.check(H5Pset_virtual(properties, calls_.space(source.shard), source.file.c_str(),
                                source.dataset.c_str(), calls_.space(alone(source.shard))));
  }
  calls_.check(create(tensor, hdf5_type(missing), properties).close());
}

void Hdf5Writer::close() {
  calls_.check(file_.close());
  if (checksums_ == Format::Checksums::whole_file) embed_checksum(calls_.file());
  sync_to_disk(calls_.file());
}

Hdf5Handle Hdf5Writer::creation_list(Hdf5Id list_class) const {
  Hdf5Handle list = calls_.own(H5Pcreate(list_class));
  calls_.check(H5Pset_obj_track_times(list, false));
  return list;
}

Hdf5Handle Hdf5Writer::create(const TensorShard& tensor, Hdf5Id type) {
  const Hdf5Handle properties = creation_list(H5P_DATASET_CREATE);
  if (checksums_ == Format::Checksums::per_chunk && tensor.size() > 0) {
    const std::vector<int64_t> block = alone(row_blocks(tensor).front()).shape;
    const std::vector<hsize_t> chunk(block.begin(), block.end());
    calls_.check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), chunk.data()));
    calls_.check(H5Pset_fletcher32(properties));
  }
  return create(tensor, type, properties);
}

Hdf5Handle Hdf5Writer::create(const TensorShard& tensor, Hdf5Id type, const Hdf5Handle& properties) {
  // HDF5 can make the groups on the way by itself, but would stamp them with the time.
  fs::path group;
  for (const fs::path& part : fs::path(tensor.name).parent_path()) {
    group /= part;
    if (!groups_.insert(group).second) continue;
    calls_.own(H5Gcreate2(file_, group.c_str(), H5P_DEFAULT, creation_list(H5P_GROUP_CREATE), H5P_DEFAULT));
  }
  return calls_.own(H5Dcreate2(file_, tensor.name.c_str(), type, calls_.space(tensor), H5P_DEFAULT,
                               properties, H5P_DEFAULT));
}

void Hdf5Writer::write_rows(const Hdf5Handle& dataset, const TensorShard& rows, Hdf5Id type,
                            const void* values) const {
  calls_.check(H5Dwrite(dataset, type, calls_.space(alone(rows)), calls_.space(rows), H5P_DEFAULT, values));
}

}  // namespace heddle
