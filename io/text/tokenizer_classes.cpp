#include "io/text/tokenizer_classes.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "io/text/subword_models.hpp"
#include "io/text/tokenizer_vocabularies.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

using nlohmann::json;
using TokenNames = std::vector<std::string>;

/// In the order of their ids. mBART has the first 25, and mBART-50 all.
constexpr std::string_view mbart_languages =
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM "
    "ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH "
    "mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES "
    "sl_SI";
constexpr std::string_view m2m100_languages =
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr "
    "ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or "
    "pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu";

TokenNames names_listed(std::string_view list) {
  TokenNames names;
  return boost::split(names, list, boost::is_space());
}

json sequence_of(const char* key, const std::vector<json>& steps) {
  return {{"type", "Sequence"}, {key, steps}};
}

json metaspace_step(const std::string& scheme, bool splits = true) {
  return {{"type", "Metaspace"}, {"replacement", "\u2581"}, {"prepend_scheme", scheme}, {"split", splits}};
}

/// Turns marks into spaces, and then strips the text.
json spaces_decoder(const json& strip) {
  return sequence_of("decoders",
                     {{{"type", "Replace"}, {"pattern", {{"String", "\u2581"}}}, {"content", " "}},
                      {{"type", "ByteFallback"}},
                      {{"type", "Fuse"}},
                      strip});
}

/// From a name, or from an object with its options.
AddedToken added_token_from(const json& token, bool special) {
  if (token.is_string()) return {token, special, !special};
  special = special || token.value("special", false);
  return {token.at("content"),
          special,
          token.value("normalized", !special),
          token.value("single_word", false),
          token.value("lstrip", false),
          token.value("rstrip", false)};
}

/// The special tokens before, between and after the texts of a template.
std::vector<TokenNames> gaps_of_template(const json& processor, const char* key) {
  std::vector<TokenNames> gaps(1);
  for (const json& item : processor.at(key)) {
    if (item.contains("Sequence")) {
      gaps.emplace_back();
    } else {
      const std::string name = item.at("SpecialToken").at("id");
      for (const json& token : processor.at("special_tokens").at(name).at("tokens"))
        gaps.back().push_back(token);
    }
  }
  return gaps;
}

SpecialNames special_names_from(const json& post_processor) {
  SpecialNames names;
  for (const json* step : steps_of(post_processor, "processors")) {
    const std::string type = step->at("type");
    if (type == "TemplateProcessing") {
      const std::vector<TokenNames> single = gaps_of_template(*step, "single");
      const std::vector<TokenNames> pair = gaps_of_template(*step, "pair");
      if (single.size() != 2 || pair.size() != 3)
        refuse_part("post_processor", "that repeats or omits a text");
      names = {single[0], pair[1], single[1]};
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const std::string first = step->at("cls").at(0);
      const std::string separator = step->at("sep").at(0);
      names = {{first}, TokenNames(type == "BertProcessing" ? 1 : 2, separator), {separator}};
    } else if (type != "ByteLevel") {
      refuse_part("post_processor", type);
    }
  }
  return names;
}

class TokenizerBuilder {
 public:
  explicit TokenizerBuilder(const TokenizerFiles& files)
      : files_(files),
        settings_(files.object("tokenizer_config.json")),
        file_(files.object("tokenizer.json")) {
    std::map<int64_t, AddedToken> by_id;
    if (settings_.contains("added_tokens_decoder")) {
      for (const auto& [id, token] : settings_["added_tokens_decoder"].items())
        by_id[json::parse(id)] = added_token_from(token, false);
    } else {
      settings_.update(files.object("special_tokens_map.json"));
      const json added = files.object("added_tokens.json");
      for (const auto& [name, id] : added.items()) by_id[id] = added_token_from(name, false);
    }
    for (const json& token : file_["added_tokens"])
      by_id.emplace(token.at("id"), added_token_from(token, false));
    for (const auto& [id, token] : by_id) made_.added.push_back(token);
  }

  TokenizerDescription build() && {
    using B = TokenizerBuilder;
    const std::vector<std::pair<std::string_view, void (B::*)()>> classes{
        {"BertTokenizer DistilBertTokenizer bert distilbert", &B::bert},
        {"GPT2Tokenizer gpt2", &B::gpt2},
        {"RobertaTokenizer BartTokenizer roberta bart", &B::roberta},
        {"T5Tokenizer t5 mt5", &B::t5},
        {"XLMRobertaTokenizer xlm-roberta", &B::xlm_roberta},
        {"MBartTokenizer mbart", &B::mbart},
        {"MBart50Tokenizer", &B::mbart50},
        {"NllbTokenizer", &B::nllb},
        {"M2M100Tokenizer m2m_100", &B::m2m100},
        {"LlamaTokenizer", &B::llama},
        {"PreTrainedTokenizer TokenizersBackend PythonBackend llama ", &B::whole_file}};
    const std::string name = boost::erase_last_copy(files_.tokenizer_class, "Fast");
    const auto found = std::ranges::find_if(
        classes, [&](const auto& row) { return std::ranges::count(names_listed(row.first), name) > 0; });
    if (found == classes.end()) refuse_part("tokenizer class", files_.tokenizer_class);
    (this->*found->second)();
    if (made_.target.after.empty()) {
      made_.target = made_.source;
      for (const char* key : {"src_lang", "tgt_lang"}) {
        if (!settings_[key].is_null()) throw InputError("it has no language tokens, so it takes no language");
      }
    }
    add_named_tokens();
    made_.eos = token("eos");
    made_.mask = token("mask");
    made_.cleans_up_spaces =
        setting("clean_up_tokenization_spaces", false) && model_type_of(made_.model) != "BPE";
    return std::move(made_);
  }

 private:
  template <class T>
  T setting(const char* key, const T& otherwise) {
    return settings_[key].is_null() ? otherwise : settings_[key].get<T>();
  }

  /// The name of the token with a role such as "eos", or else nothing.
  std::string token(const std::string& role) {
    const json& named = settings_[role + "_token"];
    return named.is_null() ? "" : added_token_from(named, true).content;
  }

  /// Roles and names in turn, for the roles that the settings do not mention.
  void default_tokens(std::string_view list) {
    const TokenNames words = names_listed(list);
    for (size_t i = 0; i < words.size(); i += 2) settings_.emplace(words[i] + "_token", words[i + 1]);
  }

  void fairseq_tokens() {
    default_tokens("bos <s> eos </s> sep </s> cls <s> unk <unk> pad <pad> mask <mask>");
  }

  /// A mask that is given by its name alone takes the space before it.
  void widen_mask(bool normalized) {
    json& mask = settings_["mask_token"];
    if (mask.is_string()) mask = {{"content", mask}, {"lstrip", true}, {"normalized", normalized}};
  }

  void add_special(const json& named) {
    const AddedToken special = added_token_from(named, true);
    const auto known = std::ranges::find(made_.added, special.content, &AddedToken::content);
    if (known != made_.added.end()) {
      known->special = true;
    } else if (!special.content.empty()) {
      made_.added.push_back(special);
    }
  }

  void add_named_tokens() {
    for (const std::string& role : names_listed("bos eos unk sep pad cls mask")) {
      if (!token(role).empty()) add_special(settings_[role + "_token"]);
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const json& named : settings_[key]) add_special(named);
    }
  }

  bool has_json() const { return files_.has("tokenizer.json"); }

  /// The vocabulary, and any merges, of tokenizer.json or else from `read()`, in a model with these options.
  template <class Read>
  void take_model(const json& options, const Read& read) {
    json found = has_json() ? std::move(file_.at("model")) : read();
    if (!has_json()) file_["normalizer"] = found["normalizer"];
    if (options["type"] == "Unigram" && !found.at("vocab").is_array())
      refuse_part("model", fmt::format("{} in a {}", model_type_of(found), files_.tokenizer_class));
    made_.model = options;
    made_.model["vocab"] = std::move(found.at("vocab"));
    if (options["type"] == "BPE") made_.model["merges"] = std::move(found.at("merges"));
  }

  void take_pieces(const json& options, PieceVocabulary form) {
    form.is_bpe = options["type"] == "BPE";
    take_model(options, [&] { return piece_vocabulary(files_, form); });
  }

  /// Of the file's normalizers, the classes keep only this one.
  json precompiled() {
    for (const json* step : steps_of(file_["normalizer"], "normalizers")) {
      if (step->at("type") == "Precompiled") return *step;
    }
    return nullptr;
  }

  void split_at_white_space(const std::string& scheme) {
    made_.pre_tokenizer =
        sequence_of("pretokenizers", {{{"type", "WhitespaceSplit"}}, metaspace_step(scheme)});
    made_.decoder = metaspace_step(scheme);
  }

  void split_at_single_spaces() {
    const json one_space = {{"type", "Replace"}, {"pattern", {{"Regex", " {2,}"}}}, {"content", " "}};
    made_.normalizer = sequence_of("normalizers", {precompiled(), one_space});
    made_.pre_tokenizer = made_.decoder = metaspace_step("always");
  }

  void take_post_processor() {
    made_.source = special_names_from(file_["post_processor"]);
    if (has_json()) return;
    if (setting("add_bos_token", false)) made_.source.before = {token("bos")};
    if (setting("add_eos_token", false)) made_.source.after = {token("eos")};
    made_.source.between = made_.source.after;
    std::ranges::copy(made_.source.before, std::back_inserter(made_.source.between));
  }

  /// Puts the token of each side's language first, or else last. `mark` stands on both sides of its code.
  void use_languages(const TokenNames& codes, const std::string& english, bool first,
                     const std::string& mark = "") {
    const auto token_of = [&](const std::string& code) { return fmt::format("{0}{1}{0}", mark, code); };
    const auto names_for = [&](const std::string& code) -> SpecialNames {
      if (std::ranges::count(codes, code) == 0) refuse_language(code, codes);
      if (first) return {{token_of(code)}, {}, {token("eos")}};
      return {{}, {}, {token("eos"), token_of(code)}};
    };
    for (const std::string& code : codes) add_special(token_of(code));
    const std::string source = setting("src_lang", english);
    made_.source = names_for(source);
    made_.target = names_for(setting("tgt_lang", source));
  }

  [[noreturn]] static void refuse_language(const std::string& wrong, const TokenNames& codes) {
    const std::string word = lower_case(boost::trim_copy_if(wrong, boost::is_any_of("_")));
    const std::string code = language_named(word.substr(0, word.find_first_of("-_")));
    TokenNames near = codes;
    std::erase_if(near, [&](const std::string& one) {
      const bool is_same = !code.empty() && language_named(one.substr(0, one.find('_'))) == code;
      return !is_same && !(code.empty() && one.starts_with(word.substr(0, 2)));
    });
    throw InputError("it has no language '{}'; {} {}", wrong, near.empty() ? "it has" : "the nearest is",
                     fmt::join(near.empty() ? codes : near, near.empty() ? ", " : " or "));
  }

  void whole_file() {
    if (!has_json()) files_.text("tokenizer.json");
    made_.normalizer = file_["normalizer"];
    made_.pre_tokenizer = file_["pre_tokenizer"];
    made_.model = std::move(file_.at("model"));
    made_.decoder = file_["decoder"];
    take_post_processor();
  }

  void bert() {
    default_tokens("unk [UNK] sep [SEP] pad [PAD] cls [CLS] mask [MASK]");
    take_model({{"type", "WordPiece"}, {"unk_token", token("unk")}},
               [&] { return word_piece_vocabulary(files_); });
    made_.normalizer = {{"type", "BertNormalizer"},
                        {"handle_chinese_chars", setting("tokenize_chinese_chars", true)},
                        {"strip_accents", settings_["strip_accents"]},
                        {"lowercase", setting("do_lower_case", true)}};
    made_.pre_tokenizer = {{"type", "BertPreTokenizer"}};
    made_.decoder = {{"type", "WordPiece"}};
    made_.source = {{token("cls")}, {token("sep")}, {token("sep")}};
  }

  void byte_level() {
    take_model({{"type", "BPE"}}, [&] { return bpe_vocabulary(files_); });
    made_.pre_tokenizer =
        made_.decoder = {{"type", "ByteLevel"}, {"add_prefix_space", setting("add_prefix_space", false)}};
  }

  void gpt2() {
    default_tokens("unk <|endoftext|> bos <|endoftext|> eos <|endoftext|>");
    byte_level();
    take_post_processor();
  }

  void roberta() {
    fairseq_tokens();
    byte_level();
    made_.source = {{token("cls")}, TokenNames(2, token("sep")), {token("sep")}};
  }

  void t5() {
    default_tokens("eos </s> unk <unk> pad <pad>");
    TokenNames sentinels;
    for (int i = std::min(setting("extra_ids", 100), 1 << 14); i-- > 0;)
      sentinels.push_back(sentinel_token(i));
    take_pieces({{"type", "Unigram"}, {"unk_id", 2}}, {.file = "spiece.model", .appended = sentinels});
    for (auto name = sentinels.rbegin(); name != sentinels.rend(); ++name) add_special(*name);
    made_.normalizer = precompiled();
    split_at_white_space("always");
    made_.source = {{}, {token("eos")}, {token("eos")}};
  }

  void fairseq_unigram(TokenNames appended) {
    fairseq_tokens();
    appended.push_back(token("mask"));
    take_pieces(
        {{"type", "Unigram"}, {"unk_id", 3}},
        {.file = "sentencepiece.bpe.model", .has_fairseq_ids = true, .appended = std::move(appended)});
  }

  void xlm_roberta() {
    fairseq_unigram({});
    made_.normalizer = precompiled();
    split_at_white_space(setting("add_prefix_space", true) ? "always" : "never");
    made_.source = {{token("bos")}, TokenNames(2, token("eos")), {token("eos")}};
  }

  /// This class has no normalizer.
  void mbart() {
    TokenNames codes = names_listed(mbart_languages);
    codes.resize(25);
    fairseq_unigram(codes);
    widen_mask(false);
    split_at_white_space("always");
    use_languages(codes, "en_XX", false);
  }

  void mbart50() {
    const TokenNames codes = names_listed(mbart_languages);
    fairseq_unigram(codes);
    widen_mask(false);
    split_at_single_spaces();
    use_languages(codes, "en_XX", true);
  }

  void nllb() {
    fairseq_tokens();
    widen_mask(true);
    take_pieces({{"type", "BPE"}, {"unk_token", token("unk")}, {"fuse_unk", true}},
                {.file = "sentencepiece.bpe.model", .has_fairseq_ids = true});
    split_at_single_spaces();
    if (precompiled().is_null()) made_.normalizer = nullptr;
    add_named_tokens();
    TokenNames codes;
    for (const AddedToken& added : made_.added) {
      if (added.special && added.content.find('_') == 3) codes.push_back(added.content);
    }
    if (codes.empty())
      throw InputError("none of its files lists its languages; download special_tokens_map.json too");
    use_languages(codes, "eng_Latn", !setting("legacy_behaviour", false));
  }

  /// SentencePiece cuts the text, and vocab.json numbers the pieces. The languages follow them.
  void m2m100() {
    default_tokens("bos <s> eos </s> sep </s> unk <unk> pad <pad>");
    if (const std::string set = setting<std::string>("language_codes", "m2m100"); set != "m2m100")
      refuse_part("language_codes", set);
    const std::string& pieces = files_.text("sentencepiece.bpe.model");
    files_.text("vocab.json");
    made_.model = {{"type", "SentencePiece"},
                   {"file", json::binary(std::vector<uint8_t>(pieces.begin(), pieces.end()))},
                   {"vocab", files_.object("vocab.json")},
                   {"unk_token", token("unk")}};
    const TokenNames codes = names_listed(m2m100_languages);
    for (size_t id = made_.model["vocab"].size(); const std::string& code : codes)
      made_.model["vocab"][fmt::format("__{}__", code)] = id++;
    made_.decoder = spaces_decoder({{"type", "StripWhiteSpace"}});
    use_languages(codes, "en", true, "__");
  }

  void llama() {
    default_tokens("unk <unk> bos <s> eos </s>");
    take_pieces({{"type", "BPE"}, {"byte_fallback", true}}, {.file = "tokenizer.model"});
    const bool prepends = setting("add_prefix_space", true);
    made_.pre_tokenizer = metaspace_step(!prepends                  ? "never"
                                         : setting("legacy", false) ? "always"
                                                                    : "first",
                                         false);
    made_.decoder =
        spaces_decoder({{"type", "Strip"}, {"content", " "}, {"start", prepends ? 1 : 0}, {"stop", 0}});
    take_post_processor();
  }

  const TokenizerFiles& files_;
  json settings_;  ///< tokenizer_config.json
  json file_;      ///< tokenizer.json
  TokenizerDescription made_;
};

}  // namespace

TokenizerDescription describe_tokenizer(const TokenizerFiles& files) {
  return TokenizerBuilder(files).build();
}

}  // namespace heddle
