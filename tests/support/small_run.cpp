#include "tests/support/small_run.hpp"

#include <random>
#include <thread>

#include "io/models/stored_model.hpp"

namespace heddle {

namespace {

constexpr const char* small_config = R"(
[model]
encoder-layers = 2
decoder-layers = 3
d-model = 30
heads = 5
d-k = 7
d-v = 9
d-ff = 53
dropout = 0.1
attention-dropout = 0.1
[train]
steps = 10
batch-tokens = 300
micro-batch-tokens = 70
precision = fp32
warmup = 10
learning-rate = 0.001
[machine]
device = cpu
threads = 1
)";

}  // namespace

std::pair<std::string, std::string> mirrored_text(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::string sources;
  std::string targets;
  for (int line = 0; line < count; ++line) {
    std::string target;
    for (unsigned words = 1 + random() % 9; words > 0; --words) {
      std::string word{"bdkmrst"[random() % 7], "aiu"[random() % 3]};
      sources += word + (words > 1 ? " " : "\n");
      for (char& letter : word) letter = static_cast<char>(std::toupper(letter));
      target.insert(0, word + (target.empty() ? "\n" : " "));
    }
    targets += target;
  }
  return {sources, targets};
}

std::string labelled_table(int count, unsigned seed) {
  const auto [sources, targets] = mirrored_text(count, seed);
  const Words seconds = lines_of(targets);
  std::string table = "text\ttext_pair\tlabel\n";
  for (size_t i = 0; const std::string& first : lines_of(sources))
    table += first + '\t' + seconds[i++] + '\t' + first[1] + '\n';
  return table;
}

Words configs_to_check() {
  if (const char* given = std::getenv("HEDDLE_TEST_CONFIG")) return {given};
  Words files;
  for (const auto& entry : fs::directory_iterator(in_source("tests/configs"))) files.push_back(entry.path());
  if (files.empty()) throw Error("tests/configs is empty");
  return files;
}

static bool sets(const std::string& config, const std::string& key) {
  const fs::path file =
      fs::exists(config) ? fs::path(config) : fs::path(in_source("configs/" + config + ".ini"));
  return contents(file).find(key + " =") != std::string::npos;
}

SmallRun::Data SmallRun::data_for(const std::string& config) {
  if (sets(config, "pooler-activation")) return Data::labels;
  return sets(config, "kind") ? Data::text : Data::pairs;
}

/// RoPE needs an even d_k, and the key heads must divide any number of heads.
Words SmallRun::like(const std::string& config) const {
  return {"--config",      config,
          "--config",      path("small.ini"),
          "--model.d-k=6", sets(config, "kv-heads") ? "--model.kv-heads=1" : "--model.kv-heads=heads"};
}

SmallRun::SmallRun(Data data) {
  folder_.write("small.ini", small_config);
  const auto [sources, targets] = mirrored_text(23, 2);
  folder_.write("valid.src", sources);
  folder_.write("valid.tgt", targets);
  if (data == Data::pairs) {
    prepare("data", 200, {"--vocab-size", "331"});
    return;
  }
  if (data == Data::labels) {
    output_of({"prepare", "--train-labelled", folder_.write("data.tsv", labelled_table(200, 1)),
               "--valid-labelled", folder_.write("valid.tsv", labelled_table(23, 2)), "--vocab-size", "331",
               "--out", path("data")});
    return;
  }
  output_of({"prepare", "--train-text", folder_.write("data.src", mirrored_text(200, 1).first),
             "--valid-text", path("valid.src"), "--vocab-size", "331", "--out", path("data")});
}

std::string SmallRun::prepare(const std::string& name, int pairs, const Words& vocabulary) const {
  const auto [sources, targets] = mirrored_text(pairs, 1);
  output_of(Words{"prepare", "--train-src", folder_.write(name + ".src", sources), "--train-tgt",
                  folder_.write(name + ".tgt", targets), "--valid-src", path("valid.src"), "--valid-tgt",
                  path("valid.tgt"), "--out", path(name)} +
            vocabulary);
  return path(name);
}

Words SmallRun::training(const std::string& name) const {
  return {"train", "--config", path("small.ini"), "--data", path("data"), "--out", path(name)};
}

Words SmallRun::sweeping(const std::string& name) const {
  Words words =
      training(name) + Words{"--config", folder_.write("brief.ini", "train.steps = 4\nvalid.beam = 1\n")};
  words.front() = "sweep";
  return words;
}

std::vector<ResultRow> SmallRun::results(const std::string& name) const {
  const Words lines = lines_of(contents(folder_ / name / "results.csv"));
  std::vector<ResultRow> rows(lines.size() - 1);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::istringstream headings(lines.front());
    std::istringstream cells(lines[i + 1]);
    for (std::string heading; std::getline(headings, heading, ',');)
      std::getline(cells, rows[i][heading], ',');
    rows[i].erase("seconds");
    rows[i].erase("cause");
  }
  return rows;
}

Outcome SmallRun::attempt(const std::string& name, const Words& more, int ranks) const {
  return run(program(ranks) + training(name) + more);
}

bool SmallRun::same_model(const std::string& name, const std::string& other) const {
  return contents(folder_ / name / "model.h5") == contents(folder_ / other / "model.h5");
}

Metrics SmallRun::train(const std::string& name, const Words& more, int ranks) const {
  output_of(training(name) + more, "", ranks);
  return metrics(name);
}

Metrics SmallRun::metrics(const std::string& name) const {
  Metrics steps;
  for (const std::string& line : lines_of(contents(folder_ / name / "metrics.jsonl"))) {
    steps.push_back(nlohmann::json::parse(line));
  }
  return steps;
}

std::string SmallRun::checkpoint(const std::string& name, int step) const {
  return folder_ / name / "checkpoints" / ("step-" + std::to_string(step));
}

std::vector<int> SmallRun::saved_steps(const std::string& name) const {
  std::vector<int> steps;
  for (const auto& entry : fs::directory_iterator(folder_ / name / "checkpoints")) {
    const std::string found = entry.path().filename();
    steps.push_back(found.starts_with("step-") ? std::stoi(found.substr(5)) : -1);
  }
  std::ranges::sort(steps);
  return steps;
}

nlohmann::json SmallRun::facts(const std::string& name) const {
  return nlohmann::json::parse(output_of({"inspect", path(name), "--json"}));
}

int64_t SmallRun::steps_logged(const std::string& name) const {
  const fs::path log = folder_ / name / "metrics.jsonl";
  return fs::exists(log) ? std::ranges::count(contents(log), '\n') : 0;
}

void SmallRun::wait_for_steps(const std::string& name, int64_t count) const {
  while (steps_logged(name) < count) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

Tensors SmallRun::first_gradients(const std::string& name) const {
  const StoredModel stored(checkpoint(name, 1));
  Tensors gradients;
  for (const TensorShard& shard : stored.weights()) {
    std::vector<float>& values = gradients[shard.name];
    values.resize(shard.size());
    const auto read_from = [&](const std::string& slot, float beta) {
      stored.read({slot + shard.name, shard.shape, shard.rows, shard.cols}, values);
      for (float& value : values) value /= 1 - beta;
    };
    try {
      read_from("adam/first/", 0.9F);
    } catch (const InputError&) {
      read_from("optimizer/muon/momentum/", 0.95F);
    }
  }
  return gradients;
}

Tensors tensors_of(const std::string& model, const std::string& prefix) {
  const StoredModel stored(model);
  Tensors tensors;
  for (TensorShard shard : stored.weights()) {
    std::vector<float>& values = tensors[shard.name];
    values.resize(shard.size());
    shard.name.insert(0, prefix);
    stored.read(shard, values);
  }
  return tensors;
}

testing::AssertionResult same_curve(const Metrics& found, const Metrics& expected, double loss,
                                    double grad_norm) {
  if (found.empty() || found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " steps, and not " << expected.size();
  }
  const std::map<std::string, double> tolerances{
      {"step", 0},    {"lr", 0},     {"src_tokens", 0},   {"tgt_tokens", 0},
      {"loss", loss}, {"nll", loss}, {"valid_nll", loss}, {"grad_norm", grad_norm}};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const auto& [key, tolerance] : tolerances) {
      if (!expected[i].contains(key)) continue;
      const double value = expected[i][key];
      if (std::abs(found[i].value<double>(key, NAN) - value) <= tolerance * value) continue;
      return testing::AssertionFailure() << key << " differs:\n" << found[i] << "\n" << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same_tensors(const Tensors& found, const Tensors& expected, double relative,
                                      double floor) {
  if (found.empty() || found.size() != expected.size()) return testing::AssertionFailure() << "other tensors";
  for (const auto& [name, values] : expected) {
    const double largest =
        std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::abs(found.at(name).at(i) - values[i]) <= std::max(relative * largest, floor)) continue;
      return testing::AssertionFailure()
             << name << "[" << i << "] is " << found.at(name)[i] << " and not " << values[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace heddle
