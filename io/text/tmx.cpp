#include "io/text/tmx.hpp"

#include <expat.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string.hpp>
#include <deque>

#include "io/text/text_file.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// That of `<?xml version="1.0" encoding="Shift_JIS"?>`, if it may be true of these bytes.
std::string declared_encoding(std::string_view opening) {
  using namespace std::string_view_literals;
  if (opening.starts_with("<\0"sv)) return "utf-16le";
  if (opening.starts_with("\0<"sv)) return "utf-16be";
  if (!opening.starts_with("<?xml")) return "";
  std::vector<std::string> words;
  boost::split(words, std::string(opening.substr(0, opening.find('>'))), boost::is_any_of(" \t\r\n=\"'"),
               boost::token_compress_on);
  const auto key = std::ranges::find(words, "encoding");
  // A file that was converted often still declares UTF-16, and many that are not UTF-8 declare that.
  return words.end() - key < 2 || boost::istarts_with(key[1], "utf") ? "" : key[1];
}

std::string attribute_of(const XML_Char** attributes, std::initializer_list<std::string_view> names) {
  for (; *attributes != nullptr; attributes += 2) {
    if (std::ranges::count(names, std::string_view(attributes[0])) > 0) return attributes[1];
  }
  return "";
}

/// These hold the formatting of the original document, such as its HTML tags.
bool is_native_code(std::string_view element) {
  return element == "bpt" || element == "ept" || element == "it" || element == "ph" || element == "ut";
}

}  // namespace

bool is_tmx(TextFile& file) {
  // What is left of UTF-16 without these bytes is ASCII.
  std::string opening(file.opening());
  std::erase_if(opening, [](unsigned char byte) { return byte <= ' ' || byte >= 0x80; });
  return opening.starts_with("<tmx") || ((opening.starts_with("<?xml") || opening.starts_with("<!")) &&
                                         opening.find("<tmx") != std::string::npos);
}

std::string language_tag(std::string_view typed) {
  return boost::replace_all_copy(boost::to_lower_copy(std::string(typed)), "_", "-");
}

struct TmxReader::Parser {
  std::unique_ptr<TextFile> file;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> xml{
      XML_ParserCreate(std::endian::native == std::endian::little ? "UTF-16LE" : "UTF-16BE"), XML_ParserFree};
  std::string source_language;
  std::deque<TranslationUnit> finished;
  TranslationUnit unit;
  bool in_segment = false;
  int codes_open = 0;
  std::string code;  ///< their contents so far
  bool ended = false;

  int64_t line() const { return static_cast<int64_t>(XML_GetCurrentLineNumber(xml.get())); }

  static void open(void* self, const XML_Char* name, const XML_Char** attributes) {
    auto& parser = *static_cast<Parser*>(self);
    const std::string_view element = name;
    if (element == "header") parser.source_language = language_tag(attribute_of(attributes, {"srclang"}));
    if (element == "tu") parser.unit = {.line = parser.line()};
    if (element == "tuv")
      parser.unit.segments.push_back({language_tag(attribute_of(attributes, {"xml:lang", "lang"}))});
    if (element == "seg") parser.in_segment = true;
    if (is_native_code(element)) ++parser.codes_open;
  }

  static void close(void* self, const XML_Char* name) {
    auto& parser = *static_cast<Parser*>(self);
    const std::string_view element = name;
    if (element == "tu") parser.finished.push_back(std::exchange(parser.unit, {}));
    if (element == "seg") parser.in_segment = false;
    if (!is_native_code(element) || --parser.codes_open > 0) return;
    const bool breaks_the_line = boost::istarts_with(std::exchange(parser.code, ""), "<br");
    if (breaks_the_line && parser.in_text()) parser.unit.segments.back().text += ' ';
  }

  bool in_text() const { return in_segment && codes_open == 0 && !unit.segments.empty(); }

  static void add_text(void* self, const XML_Char* text, int size) {
    auto& parser = *static_cast<Parser*>(self);
    if (parser.in_text()) parser.unit.segments.back().text.append(text, size);
    if (parser.codes_open > 0) parser.code.append(text, size);
  }

  static void skip_entity(void* self, const XML_Char* name, int /*is_parameter*/) {
    auto& parser = *static_cast<Parser*>(self);
    if (parser.in_text()) parser.unit.flaw = fmt::format("the entity &{}; is not defined", name);
  }

  void parse_more() {
    std::u16string text;
    ended = !file->read(text);
    if (ended && !file->fault().empty()) throw InputError("{}:{}: {}", file->name(), line(), file->fault());
    const auto bytes = static_cast<int>(sizeof(char16_t) * text.size());
    if (XML_Parse(xml.get(), reinterpret_cast<const char*>(text.data()), bytes, ended ? 1 : 0) ==
        XML_STATUS_OK)
      return;
    throw InputError("{}:{}: the TMX is {} ({}); export it again", file->name(), line(),
                     ended ? "cut short" : "not well-formed XML",
                     XML_ErrorString(XML_GetErrorCode(xml.get())));
  }
};

TmxReader::TmxReader(std::unique_ptr<TextFile> file) : parser_(std::make_unique<Parser>()) {
  if (const std::string encoding = declared_encoding(file->opening()); !encoding.empty())
    file->use_encoding(encoding);
  parser_->file = std::move(file);
  XML_Parser xml = parser_->xml.get();
  if (xml == nullptr) throw std::bad_alloc();
  XML_SetUserData(xml, parser_.get());
  XML_SetElementHandler(xml, Parser::open, Parser::close);
  XML_SetCharacterDataHandler(xml, Parser::add_text);
  XML_SetSkippedEntityHandler(xml, Parser::skip_entity);
}

TmxReader::~TmxReader() = default;

bool TmxReader::next(TranslationUnit& unit) {
  while (parser_->finished.empty() && !parser_->ended) parser_->parse_more();
  if (parser_->finished.empty()) return false;
  unit = std::move(parser_->finished.front());
  parser_->finished.pop_front();
  return true;
}

const std::string& TmxReader::name() const { return parser_->file->name(); }
const std::string& TmxReader::source_language() const { return parser_->source_language; }

}  // namespace heddle
