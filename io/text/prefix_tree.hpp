/// A trie, which finds the tokens that a text begins with.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heddle {

class PrefixTree {
 public:
  struct Entry {
    std::string_view text;
    std::int32_t id = -1;
  };

  /// Of two equal texts the later counts. It keeps no view of them.
  explicit PrefixTree(std::vector<Entry> entries = {});

  /// Calls `found(Entry)` for each that begins the text, from the shortest to the longest.
  template <class Found>
  void each_prefix(std::string_view text, const Found& found) const {
    const Node* node = nodes_.data();
    for (std::size_t length = 1; length <= text.size(); ++length) {
      const std::size_t child =
          std::string_view(labels_.data() + node->first_child, node->children).find(text[length - 1]);
      if (child == std::string_view::npos) return;
      node = &nodes_[node->first_child + child];
      if (node->id >= 0) found(Entry{text.substr(0, length), node->id});
    }
  }

  /// An empty text if there is none.
  Entry longest_prefix(std::string_view text) const {
    Entry longest;
    each_prefix(text, [&](Entry entry) { longest = entry; });
    return longest;
  }

 private:
  struct Node {
    std::size_t first_child = 0;
    std::int32_t children = 0;
    std::int32_t id = -1;
  };

  std::vector<Node> nodes_;  ///< breadth first, so that a node's children lie side by side
  std::string labels_;       ///< the byte that leads to each node
};

}  // namespace heddle
