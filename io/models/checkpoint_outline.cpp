/// What one rank tells the others of a checkpoint, so that only it reads the index, which grows with their
/// number.
#include <nlohmann/json.hpp>

#include "io/models/stored_model.hpp"

namespace heddle {

namespace {

std::string cbor_of(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  return bytes;
}

}  // namespace

std::string StoredModel::outline() const {
  std::vector<TensorShard> tensors;
  for (const auto& [name, tiling] : manifest_.tensors) tensors.push_back(tiling.tensor);
  const auto vocabulary = nlohmann::json::binary({header_.vocabulary.begin(), header_.vocabulary.end()});
  return cbor_of(
      {{"header",
        {header_.settings, vocabulary, header_.trained_on, header_.format_version, header_.imported_from}},
       {"steps", steps_},
       {"state", state_},
       {"files", manifest_.files},
       {"tensors", tensors}});
}

StoredModel StoredModel::from_outline(const fs::path& path, const std::string& outline) {
  const nlohmann::json all = nlohmann::json::from_cbor(outline);
  const nlohmann::json& header = all.at("header");
  const std::vector<uint8_t>& vocabulary = header[1].get_binary();
  StoredModel model(follow_folder_link(path),
                    {header[0], {vocabulary.begin(), vocabulary.end()}, header[2], header[3], header[4]}, {});
  all.at("steps").get_to(model.steps_);
  all.at("state").get_to(model.state_);
  all.at("files").get_to(model.manifest_.files);
  for (const TensorShard& tensor : all.at("tensors").get<std::vector<TensorShard>>())
    model.manifest_.tensors[tensor.name].tensor = tensor;
  return model;
}

StoredModel StoredModel::located(std::span<const TensorShard> shards, const AskRoot& ask_root) const {
  const auto sources_of = [&](const std::string& request) {
    std::set<const Hdf5Writer::Source*> found;
    for (const TensorShard& shard : nlohmann::json::from_cbor(request).get<std::vector<TensorShard>>()) {
      const auto tiling = manifest_.tensors.find(shard.name);
      if (tiling != manifest_.tensors.end())
        std::ranges::copy(tiling->second.sources_of(shard), std::inserter(found, found.end()));
    }
    nlohmann::json answer = nlohmann::json::array();
    for (const Hdf5Writer::Source* source : found) answer.push_back({source->shard, source->file});
    return cbor_of(answer);
  };
  const std::string answer = ask_root(cbor_of(std::vector(shards.begin(), shards.end())), sources_of);
  StoredModel model = from_outline(path_, outline());
  for (const nlohmann::json& source : nlohmann::json::from_cbor(answer))
    model.manifest_.add(source[0].get<TensorShard>(), source[1]);
  return model;
}

}  // namespace heddle
