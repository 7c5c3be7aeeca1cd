// M5' model trees, which follow Weka's M5P down to its ties.
#pragma once

#include <cstddef>
#include <vector>

#include "training/dataset.hpp"
#include "training/run.hpp"

namespace pozzolan::training {

struct TreeSettings {
  std::size_t min_rows;  ///< A node with fewer rows is not split.
  bool pruned, smoothed;
};

/// A split, which sends `input <= threshold` to node `low` and the rest to `low + 1`, or a leaf.
struct TreeNode {
  std::size_t input = 0, low = 0;
  double threshold = 0;
  std::vector<double> model;  ///< A leaf's weight on each input, then its intercept. A split has none.
};

/// Returns the nodes, parents before their children.
std::vector<TreeNode> grow_model_tree(const Dataset& data, const TreeSettings& settings, Run& run);

}  // namespace pozzolan::training
