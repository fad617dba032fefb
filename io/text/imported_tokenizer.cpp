#include "io/text/imported_tokenizer.hpp"

#include <boost/algorithm/string/join.hpp>
#include <map>
#include <optional>

#include "io/text/subword_models.hpp"
#include "io/text/tokenizer_classes.hpp"
#include "io/text/vocabulary_backend.hpp"

namespace heddle {

namespace {

class ImportedBackend final : public VocabularyBackend {
 public:
  ImportedBackend(const TokenizerFiles& files, TokenizerDescription description)
      : table_(description.model),
        normalizers_(normalizers_from(description.normalizer)),
        pre_tokenizers_(pre_tokenizers_from(description.pre_tokenizer)),
        decoders_(decoders_from(description.decoder)),
        cleans_up_spaces_(description.cleans_up_spaces) {
    add_tokens(std::move(description.added));
    for (const SpecialNames* side : {&description.source, &description.target}) {
      for (const auto* names : {&side->before, &side->between, &side->after}) {
        for (const std::string& name : *names) table_.add(name, true);
      }
    }
    fit_to(files.size > 0 ? files.size : table_.size());
    model_ = subword_model_from(description.model, table_);
    unknown = table_.unknown;
    mask = find(description.mask);
    source_specials = ids_of(description.source);
    target_specials = ids_of(description.target);
    if (files.decoder_only) {
      frame_as_decoder(files.eos && *files.eos >= 0 && *files.eos < size ? files.eos : find(description.eos));
    } else if (target_specials.after.empty()) {
      throw InputError("its post_processor puts no token after a text, and this kind of model needs one");
    }
    eos = target_specials.after.front();
    constexpr std::string_view layout = "a\n\n\ta  a \n";
    keeps_layout = decode(encode(layout, Side::target)).ends_with(layout);
  }

  const std::string& piece(int32_t id) const override { return table_[id].name; }

  std::string token_bytes(int32_t id) const override {
    std::string token = decoded_name(id);
    for (const TokenDecoder& decoder : decoders_) {
      if (decoder.spell) decoder.spell(token);
    }
    return token;
  }

  std::optional<int32_t> find(std::string_view name) const override {
    const std::optional<int32_t> id = table_.find(name);
    return id && *id < size && *id != unknown ? id : std::nullopt;
  }

  bool is_text(int32_t id) const override { return !table_[id].is_special && id != eos && id != unknown; }
  std::vector<std::string> tags() const override { return tags_; }

  std::vector<int32_t> encode(std::string_view line, Side /*side*/) const override {
    return run({.text = std::string(line), .is_first = true}, std::nullopt);
  }

  std::vector<int32_t> encode_continuation(std::string_view text) const override {
    return run({.text = std::string(text), .continues = true}, std::nullopt);
  }

  std::vector<int32_t> encode_with_masks(std::string line) const override {
    return run({.text = std::move(line), .is_first = true}, mask);
  }

  /// As with transformers' skip_special_tokens.
  std::string decode(std::span<const int32_t> ids) const override {
    std::vector<std::string> tokens;
    for (const int32_t id : ids) {
      if (!table_[id].is_special) tokens.push_back(decoded_name(id));
    }
    for (const TokenDecoder& decoder : decoders_) decoder.decode(tokens);
    std::string text = boost::join(tokens, "");
    if (cleans_up_spaces_) clean_up_spaces(text);
    return text;
  }

 private:
  const std::string& decoded_name(int32_t id) const {
    const auto found = normalized_names_.find(id);
    return found == normalized_names_.end() ? piece(id) : found->second;
  }

  TextSegment normalized(TextSegment segment) const {
    for (const Normalizer& normalizer : normalizers_) normalizer(segment);
    return segment;
  }

  void add_tokens(std::vector<AddedToken> all) {
    std::vector<AddedToken> raw;
    std::vector<AddedToken> after_normalizing;
    for (AddedToken& token : all) {
      if (token.content.empty()) continue;
      token.id = table_.add(token.content, token.special);
      if (!token.special) tags_.push_back(token.content);
      if (token.normalized) token.content = normalized_names_[token.id] = normalized({token.content}).text;
      (token.normalized ? after_normalizing : raw).push_back(token);
    }
    raw_tokens_ = AddedTokens(std::move(raw));
    normalized_tokens_ = AddedTokens(std::move(after_normalizing));
  }

  /// A model may have more rows than there are tokens. It may also lack special ones, as bart-large-cnn does
  /// its mask.
  void fit_to(int32_t rows) {
    size = rows;
    table_.pad(rows);
    for (int32_t id = rows; id < table_.size(); ++id) {
      if (table_[id].in_model || !table_[id].is_special || id == table_.unknown) {
        throw InputError("it has {} tokens, but the model has only {}; are the files of one model?",
                         table_.size(), rows);
      }
    }
  }

  SpecialTokens ids_of(const SpecialNames& names) const {
    const auto look_up = [&](const std::vector<std::string>& part) {
      std::vector<int32_t> ids;
      for (const std::string& name : part) {
        ids.push_back(table_.find(name).value());
        if (ids.back() >= size)
          throw InputError("the model has no row for its token {}; are the files of one model?", name);
      }
      return ids;
    };
    return {look_up(names.before), look_up(names.between), look_up(names.after)};
  }

  /// What the tokenizer puts before a text is the model's start token, and a stored text ends in EOS.
  void frame_as_decoder(std::optional<int32_t> end) {
    SpecialTokens& specials = target_specials;
    if (specials.before.size() > 1)
      refuse_part("post_processor", "with several tokens before a decoder's text");
    if (!end && specials.after.empty()) throw InputError("neither it nor config.json names an eos_token");
    starts_prompts = !specials.before.empty();
    specials.before.clear();
    specials.after = {end ? *end : specials.after.front()};
    source_specials = specials;
  }

  std::vector<int32_t> run(const TextSegment& text, std::optional<int32_t> allowed) const {
    std::vector<int32_t> ids;
    const auto add_id = [&](int32_t id) { ids.push_back(id); };
    OnSegment add_words = [&](const TextSegment& word) { model_(word, ids); };
    for (auto step = pre_tokenizers_.rbegin(); step != pre_tokenizers_.rend(); ++step) {
      add_words = [step, next = std::move(add_words)](TextSegment segment) {
        (*step)(std::move(segment), next);
      };
    }
    const auto add_text = [&](TextSegment segment) {
      normalized_tokens_.split(normalized(std::move(segment)), allowed, add_words, add_id);
    };
    raw_tokens_.split(text, allowed, add_text, add_id);
    return ids;
  }

  TokenTable table_;
  std::vector<std::string> tags_;
  std::map<int32_t, std::string> normalized_names_;  ///< of the added tokens that are found after normalizing
  // The steps, in the order in which they run.
  AddedTokens raw_tokens_;
  std::vector<Normalizer> normalizers_;
  AddedTokens normalized_tokens_;
  std::vector<PreTokenizer> pre_tokenizers_;
  SubwordModel model_;
  std::vector<TokenDecoder> decoders_;
  bool cleans_up_spaces_;
};

}  // namespace

std::shared_ptr<const VocabularyBackend> imported_backend(std::string bytes, const std::string& origin) {
  try {
    const TokenizerFiles files = TokenizerFiles::unpack(bytes);
    const auto backend = std::make_shared<ImportedBackend>(files, describe_tokenizer(files));
    backend->bytes = std::move(bytes);
    return backend;
  } catch (const InputError& error) {
    throw InputError("the tokenizer of {}: {}", origin, error.what());
  } catch (const nlohmann::json::exception& error) {
    throw InputError(
        "the tokenizer of {}: tokenizer.json or tokenizer_config.json is not as transformers writes it "
        "({:.200})",
        origin, error.what());
  }
}

Vocabulary import_tokenizer(const std::filesystem::path& folder, const TokenizerImport& model) {
  return {TokenizerFiles::read(folder, model).pack(), folder};
}

}  // namespace heddle
