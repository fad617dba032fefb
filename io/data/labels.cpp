#include "io/data/labels.hpp"

#include <fmt/ranges.h>

#include <boost/lexical_cast/try_lexical_convert.hpp>
#include <cmath>
#include <optional>

#include "io/data/sentence_set.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// With a decimal point or a decimal comma.
std::optional<double> number_in(std::string label) {
  std::ranges::replace(label, ',', '.');
  double number = 0;
  if (!boost::conversion::try_lexical_convert(label, number) || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool has_a_fraction(const std::string& label) { return std::fmod(number_in(label).value_or(0), 1) != 0; }

void warn_of_near_equals(const std::vector<std::string>& labels) {
  std::map<std::string, std::string> spellings;
  for (const std::string& label : labels) {
    const std::optional<double> number = number_in(label);
    const auto [other, is_new] =
        spellings.emplace(number ? fmt::to_string(*number) : lower_case(composed(label)), label);
    if (!is_new)
      warn("the labels '{}' and '{}' are two classes; spell them alike if they are one", other->second,
           label);
  }
}

/// The texts of each class, from those of each spelling.
std::map<std::string, int64_t> under_commonest_spellings(const std::map<std::string, int64_t>& spellings) {
  std::map<uint64_t, std::string> commonest;
  for (const auto& [label, count] : spellings) {
    std::string& best = commonest.emplace(sentence_hash(label), label).first->second;
    if (count > spellings.at(best)) best = label;
  }
  std::map<std::string, int64_t> counts;
  for (const auto& [label, count] : spellings) counts[commonest[sentence_hash(label)]] += count;
  return counts;
}

}  // namespace

std::vector<std::string> labels_of(const PairSource& pairs, std::span<const InputPair> held_out,
                                   const std::string& origin) {
  constexpr size_t most_grades = 11;  // such as 0 to 5 stars, with halves
  constexpr size_t few_labels = 20;
  std::map<std::string, int64_t> counts;
  size_t rows = 0;
  for (InputPair pair; pairs(pair);) {
    if (!pair.kept()) continue;
    ++counts[pair.label];
    ++rows;
  }
  for (const InputPair& pair : held_out) counts.emplace(pair.label, 0);
  counts = under_commonest_spellings(counts);
  std::vector<std::string> labels;
  for (const auto& [label, count] : counts) labels.push_back(label);
  std::ranges::sort(labels, {}, [](const std::string& label) { return composed(label); });
  if (labels.size() == 1) {
    throw InputError("{} all have the label '{}', and a classifier needs two; check --label-column", origin,
                     labels.front());
  }
  const bool are_numbers =
      std::ranges::all_of(labels, [](const std::string& label) { return number_in(label).has_value(); });
  if (are_numbers) std::ranges::stable_sort(labels, {}, number_in);
  const bool hardly_repeat = 2 * labels.size() > rows;
  const std::span first = std::span(labels).first(std::min<size_t>(labels.size(), 3));
  if (are_numbers &&
      ((std::ranges::any_of(labels, has_a_fraction) && (labels.size() > most_grades || hardly_repeat)) ||
       (hardly_repeat && labels.size() > few_labels))) {
    throw InputError(
        "{} have {} different numbers as labels, such as {}: that is a regression target, and heddle learns "
        "only classes; round them to a few grades, or check --label-column",
        origin, labels.size(), fmt::join(first, ", "));
  }
  if (hardly_repeat && labels.size() > few_labels) {
    throw InputError("{} have {} different labels for {} texts, such as '{}'; check --label-column", origin,
                     labels.size(), rows, labels.front());
  }
  warn_of_near_equals(labels);
  std::vector<std::string> listed;
  for (const std::string& label : std::span(labels).first(std::min(labels.size(), few_labels)))
    listed.push_back(fmt::format("'{}' ({})", label, counts[label]));
  if (!labels.empty())
    note("{} labels: {}{}", labels.size(), fmt::join(listed, ", "),
         labels.size() > few_labels ? ", ..." : "");
  return labels;
}

std::map<uint64_t, int32_t> class_numbers(std::span<const std::string> labels) {
  std::map<uint64_t, int32_t> numbers;
  for (int32_t number = 0; const std::string& label : labels) numbers[sentence_hash(label)] = number++;
  return numbers;
}

ClassifierInput join_texts(std::span<const int32_t> first, std::span<const int32_t> second,
                           const Vocabulary& vocabulary, int64_t most, bool for_decoder) {
  const SpecialTokens& specials = vocabulary.source_specials();
  const std::span between = std::span(specials.between).first(second.empty() ? 0 : specials.between.size());
  const int64_t unread = for_decoder && !vocabulary.starts_prompts() ? 1 : 0;
  const int64_t room = most + unread - specials.count() - std::ssize(between);
  if (room < (second.empty() ? 1 : 2))
    throw InputError("a limit of {} tokens leaves no room for text among the special tokens; raise it", most);
  const bool is_truncated = std::ssize(first) + std::ssize(second) > room;
  if (is_truncated) {
    std::span<const int32_t>& shorter = first.size() > second.size() ? second : first;
    std::span<const int32_t>& longer = first.size() > second.size() ? first : second;
    shorter = shorter.first(std::min(std::ssize(shorter), room / 2));
    longer = longer.first(room - shorter.size());
  }
  std::vector<int32_t> both(first.begin(), first.end());
  both.insert(both.end(), between.begin(), between.end());
  both.insert(both.end(), second.begin(), second.end());
  return {specials.around(both), is_truncated};
}

}  // namespace heddle
