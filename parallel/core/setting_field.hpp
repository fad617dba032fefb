/// The row that declares a setting, and the check that every field of a struct has one.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace heddle {

/// What a change of a setting means to a run that is resumed.
enum class SettingRole {
  shape,      ///< another model: refused
  result,     ///< another result: refused unless allowed
  placement,  ///< how it runs: may change, and is inherited only if the number of ranks is the same
  budget,     ///< a way to say how long the run is: may change, and replaces the other ways
  shorthand,  ///< it only gives other settings their automatic values, and their roles count
  harmless,   ///< may change
};

/// One field of an `Owner`, as the text of a flag or of an INI file.
template <class Owner>
struct Field {
  std::string key;  ///< section.name
  SettingRole role;
  std::string help;
  std::string placeholder;
  bool may_be_automatic;
  /// Refuses text that is not one of the field's values.
  std::function<void(Owner&, const std::string&)> parse;
  std::function<std::string(const Owner&)> show;
};

/// `member` is a pointer to a member, or a function that returns one. `values` is a kind from values.hpp.
template <class Owner, class Member, class Values>
Field<Owner> make_field(std::string key, SettingRole role, Member member, Values values, std::string help) {
  return {std::move(key),
          role,
          std::move(help),
          values.placeholder(),
          false,
          [=](Owner& owner, const std::string& text) { std::invoke(member, owner) = values.parse(text); },
          [=](const Owner& owner) { return values.show(std::invoke(member, owner)); }};
}

/// A setting and its two values, as flags spell them.
struct SettingDifference {
  std::string key;
  SettingRole role;
  std::string first;
  std::string second;
};

/// In the order of the rows.
template <class Owner>
std::vector<SettingDifference> fields_that_differ(const auto& rows, const Owner& first, const Owner& second) {
  std::vector<SettingDifference> differences;
  for (const Field<Owner>& row : rows) {
    if (row.show(first) != row.show(second))
      differences.push_back({row.key, row.role, row.show(first), row.show(second)});
  }
  return differences;
}

/// Converts to anything but a plain struct, so an initialiser list of these fills nested structs field by
/// field.
struct AnyField {
  template <class T, std::enable_if_t<!std::is_aggregate_v<T>, int> = 0>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

/// The fields of a plain struct, with those of each struct in it counted singly. C++20 has no reflection, so
/// it finds the longest initialiser list that compiles.
template <class Struct, class... Fields>
constexpr size_t field_count() {
  if constexpr (requires { Struct{Fields()..., AnyField()}; }) {
    return field_count<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// The rows as a table. It compiles only if there is one for each field of `Owner`, apart from `elsewhere`.
template <class Owner, size_t elsewhere = 0, class Row, size_t rows>
std::vector<Row> row_for_each_field(const Row (&table)[rows]) {
  static_assert(rows + elsewhere == field_count<Owner>(),
                "each field needs one row in the table of settings");
  return {table, table + rows};
}

}  // namespace heddle
