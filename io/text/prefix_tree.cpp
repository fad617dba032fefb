#include "io/text/prefix_tree.hpp"

#include <algorithm>
#include <queue>
#include <span>

namespace heddle {

PrefixTree::PrefixTree(std::vector<Entry> entries) : labels_(1, '\0') {
  std::ranges::stable_sort(entries, {}, &Entry::text);
  // For each node that is still to be made: the entries below it, and its depth.
  std::queue<std::pair<std::span<const Entry>, size_t>> waiting;
  for (waiting.emplace(entries, 0); !waiting.empty(); waiting.pop()) {
    auto [below, depth] = waiting.front();
    Node node{.first_child = labels_.size()};
    for (; !below.empty() && below.front().text.size() == depth; below = below.subspan(1))
      node.id = below.front().id;
    for (; !below.empty(); ++node.children) {
      labels_ += below.front().text[depth];
      size_t count = 1;
      while (count < below.size() && below[count].text[depth] == labels_.back()) ++count;
      waiting.emplace(below.first(count), depth + 1);
      below = below.subspan(count);
    }
    nodes_.push_back(node);
  }
}

}  // namespace heddle
