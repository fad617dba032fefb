/// What follows from each row of the table: its flag, its INI key, its JSON and its range.
#include <nlohmann/json.hpp>
#include <regex>

#include "launch/settings/config_file.hpp"
#include "launch/settings/flags.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;

struct Inner {
  std::optional<int> a;
  std::vector<int> b;
};
struct Outer {
  bool c;
  Inner d;
  std::string e;
};
static_assert(field_count<Inner>() == 2 && field_count<Outer>() == 4);

FilesAndFlags parsed(const std::vector<std::string>& arguments) {
  CommandLine line("", "", "");
  return parse_with_settings(line, arguments);
}

/// A value other than the default, found from the placeholder in --help.
std::string other_value(const Setting& setting) {
  if (setting.key == "model.kv-heads" || setting.key.starts_with("model.rotary-")) return "2";
  const std::map<std::string, std::string> samples{{"N", "7"},
                                                   {"X", "0.25"},
                                                   {"TIME", "90m"},
                                                   {"X,...|size", "3,0.5"},
                                                   {"NAME,...|none", "encoder/4,loss"}};
  if (samples.contains(setting.placeholder)) return samples.at(setting.placeholder);
  const std::string first = setting.placeholder.substr(0, setting.placeholder.find('|'));
  if (samples.contains(first)) return samples.at(first);
  return first != setting.show({}) ? first : setting.placeholder.substr(setting.placeholder.rfind('|') + 1);
}

TEST(SettingRow, SetsItsOwnFieldAndNoOtherFromItsFlag) {
  for (const Setting& setting : setting_table()) {
    const std::string value = other_value(setting);
    const RunSettings settings = settings_of(parsed({"--" + setting.key, value}).merged().values);
    EXPECT_THAT(fields_that_differ(setting_table(), settings, RunSettings()),
                ElementsAre(FieldsAre(setting.key, setting.role, value, setting.show({}))));
  }
}

TEST(SettingRow, IsReadFromAnIniFileAndWrittenToConfigIni) {
  for (const Setting& setting : setting_table()) {
    const size_t dot = setting.key.find('.');
    const std::string entry = fmt::format("\n{} = {}\n", setting.key.substr(dot + 1), other_value(setting));
    const ConfigFile file = from_ini('[' + setting.key.substr(0, dot) + ']' + entry, "a.ini");
    EXPECT_THAT(file.values, ElementsAre(Pair(setting.key, other_value(setting))));
    const std::string written = to_ini(file.settings());
    EXPECT_THAT(written, testing::HasSubstr(entry));
    EXPECT_EQ(from_ini(written, "config.ini").values, values_of(file.settings()));
  }
}

TEST(SettingRow, OfTheModelSurvivesJsonIfItIsStored) {
  for (const Field<ModelConfig>& flag : model_flags()) {
    ModelConfig model;
    flag.parse(model, other_value(find_setting(flag.key)));
    if (model.kind == ModelKind::encoder) model.decoder_layers = 0;
    const auto lost = settings_that_differ(config_from_json_text(to_json_text(model), "m.h5"), model);
    EXPECT_EQ(lost.size(), flag.key == "model.init" ? 1 : 0) << flag.key;
  }
}

TEST(SettingRow, RefusesNumbersOutsideItsRangeAndTakesBothEnds) {
  const std::regex range(R"(from (\S+) to (\S+))");
  for (const Setting& setting : setting_table()) {
    if (setting.placeholder != "N" && setting.placeholder != "X") continue;
    SCOPED_TRACE(setting.key);
    for (const char* text : {"-1", "1e31", "nan", "1,5", "1 2", ""})
      EXPECT_THROW(checked(setting, text), InputError) << text;
    try {
      checked(setting, "many");
    } catch (const InputError& error) {
      std::cmatch ends;
      ASSERT_TRUE(std::regex_search(error.what(), ends, range));
      EXPECT_EQ(checked(setting, ends[1]), ends[1]);
      EXPECT_EQ(checked(setting, ends[2]), ends[2]);
    }
  }
  EXPECT_THAT([] { parsed({"--model.dropout", "1"}); }, Refuses<InputError>("--model.dropout", "0 to 0.99"));
  EXPECT_THAT([] { parsed({"--model.heads", "2.5"}); }, Refuses<InputError>("whole number from 1"));
}

TEST(SettingRow, TakesAutoOnlyIfItsHelpSaysWhatThatMeans) {
  for (const Setting& setting : setting_table()) {
    const auto give_auto = [&] { return parsed({"--" + setting.key, "auto"}).flags; };
    if (setting.help.find("auto: ") == std::string::npos) {
      EXPECT_THROW(give_auto(), InputError) << setting.key;
    } else {
      EXPECT_THAT(give_auto(), ElementsAre(Pair(setting.key, "auto")));
    }
  }
}

TEST(SettingFlags, WinOverFilesAndLaterFilesOverEarlierOnes) {
  const Scratch folder;
  const std::string first = folder.write("1.ini", "[model]\nheads = 1\nd-ff = 1\nlayers = 1\nd-k = 1\n");
  const std::string second = folder.write("2.ini", "[model]\nheads = 2\nd-ff = 2\n");
  EXPECT_THAT(
      parsed({"--model.heads=3", "--config", first, "--config", second, "--model.d-k=auto", "--model.gated"})
          .merged()
          .values,
      ElementsAre(Pair("model.d-ff", "2"), Pair("model.d-k", "auto"), Pair("model.gated", "true"),
                  Pair("model.heads", "3"), Pair("model.layers", "1")));
}

TEST(SettingFlags, ABudgetOfAnyKindReplacesAFilesBudget) {
  EXPECT_THAT(budgets_in(parsed({"--config", "tiny"}).merged().values), ElementsAre("train.steps"));
  EXPECT_THAT(budgets_in(parsed({"--config", "tiny", "--train.flops", "1e9"}).merged().values),
              ElementsAre("train.flops"));
  EXPECT_THAT(budgets_in(parsed({"--config", "tiny", "--train.flops", "0"}).merged().values),
              ElementsAre("train.steps"));
}

TEST(SettingFlags, DoNotSetTheVocabulary) {
  EXPECT_THAT([] { parsed({"--model.vocabulary", "9"}); }, Refuses<InputError>("unknown option"));
}

TEST(ConfigIni, LeavesWhatHeddleChoseOnAutoUnlessItIsEdited) {
  std::string text = to_ini({.chosen = {"model.d-k", "model.d-v"}});
  text.replace(text.find("d-v = 64"), 8, "d-v = 32");
  const Overrides requested = from_ini(text, "config.ini").requested();
  EXPECT_EQ(requested.at("model.d-k"), "auto");
  EXPECT_EQ(requested.at("model.d-v"), "32");
  EXPECT_EQ(requested.at("model.heads"), "8");
}

/// As release 0.1.0 stores the paper's base model.
const std::string base_json =
    R"({"activation":"relu","attention_dropout":0.0,"d_ff":2048,"d_k":64,"d_model":512,"d_v":64,)"
    R"("decoder_layers":6,"dropout":0.1,"encoder_layers":6,"heads":8,"max_positions":512,"norm":"post",)"
    R"("positions":"sinusoidal","vocabulary":37000})";

/// A null deletes its key.
auto opening(const std::string& patch) {
  nlohmann::json stored = nlohmann::json::parse(base_json);
  stored.merge_patch(nlohmann::json::parse(patch));
  return [stored] { return config_from_json_text(stored.dump(), "m.h5"); };
}

TEST(StoredSettings, KeepTheBytesOfTheRelease) {
  EXPECT_EQ(to_json_text({}), base_json);
  EXPECT_THAT(to_json_text({.encoder_layers = 0, .gated = true, .kind = ModelKind::decoder}),
              testing::HasSubstr(R"("encoder_layers":0,"gated":true,"heads":8,"kind":"decoder","max_)"));
}

TEST(StoredSettings, ThatAreMissingHaveTheirAbsentValueOrAreRefused) {
  const ModelConfig model = opening("{}")();
  EXPECT_EQ(model.kind, ModelKind::encoder_decoder);
  EXPECT_FALSE(model.gated || model.output_bias);
  EXPECT_THAT(opening(R"({"heads":null})"), Refuses<InputError>("m.h5", "heads is missing"));
}

TEST(StoredSettings, ThatThisVersionDoesNotKnowAreRefused) {
  for (const char* patch : {R"({"rope":true})", R"({"init":"glorot"})", R"({"":1})", R"({"norm":"PRE"})",
                            R"({"kind":"rnn"})", R"({"gated":1})", R"({"heads":"8"})"}) {
    EXPECT_THAT(opening(patch), Refuses<InputError>("m.h5", "does not know")) << patch;
  }
  EXPECT_THAT([] { config_from_json_text("[1]", "m.h5"); }, Refuses<InputError>("m.h5", "cannot be read"));
}

TEST(StoredSettings, HaveRangesOfTheirOwn) {
  EXPECT_EQ(opening(R"({"dropout":1})")().dropout, 1);
  EXPECT_EQ(opening(R"({"d_ff":1048576.0})")().d_ff, 1 << 20);
  EXPECT_EQ(opening(R"({"vocabulary":2147483647})")().vocabulary, 2147483647);
  EXPECT_THAT(opening(R"({"dropout":1.5})"), Refuses<InputError>("m.h5", "dropout", "0 to 1"));
  EXPECT_THAT(opening(R"({"heads":0})"), Refuses<InputError>("m.h5", "heads", "from 1"));
  EXPECT_THAT(opening(R"({"encoder_layers":0})"), Refuses<InputError>("m.h5", "encoder-layers is 0"));
  EXPECT_THAT(opening(R"({"kind":"decoder"})"), Refuses<InputError>("m.h5", "encoder-layers is 6"));
}

TEST(ModelSettings, ThatDifferAreListedWithTheirRolesAndValues) {
  EXPECT_THAT(settings_that_differ({}, {}), IsEmpty());
  EXPECT_THAT(settings_that_differ({.vocabulary = 9, .dropout = 0, .gated = true}, {}),
              ElementsAre(FieldsAre("model.vocabulary", SettingRole::shape, "9", "37000"),
                          FieldsAre("model.dropout", SettingRole::result, "0", "0.1"),
                          FieldsAre("model.gated", SettingRole::shape, "true", "false")));
}

}  // namespace
}  // namespace heddle
