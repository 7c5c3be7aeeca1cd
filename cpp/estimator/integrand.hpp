// What the default estimator works on: a result as a function of independent standard normal scores.
//
// If the last stage has a normal or Student error, that error is not drawn. The tapes then give the result
// before it, called the centre, and the error is integrated exactly (conditional Monte Carlo).
//
// Several results that each end in such an error may share one Integrand. Only the first pass takes that.
// A result that is exactly normal, or constant, joins them as a fixed centre and an error of that size.
#pragma once

#include <algorithm>
#include <utility>

#include "engine/tape.hpp"
#include "estimator/loops.hpp"

namespace pozzolan {

/// What a formula does where a switch is 0, or nearest to 0. See montecarlo/switches.py.
enum class Switch { crossing, pole, peak };

/// Two results, by number.
using ResultPair = std::pair<int, int>;

struct Integrand {
  /// From a row's parameters to its fields, once for each variant: the row itself, and then the row with
  /// each input of a slope shifted up and down. A variant's fields are the RowFields of each result, the
  /// correlation of each of `pairs`, and then the columns that the other tapes take after the scores.
  Tape row;
  /// To each centre; the switches, at whose zeros one jumps, bends or has a pole; and the validity margins.
  Tape probe;
  /// To each centre; whether the draw is valid; and, if any differs, each centre as the moments use it.
  Tape body;
  /// The scores that the tapes take. With no random input there is one, which they ignore.
  int dimensions;
  bool has_random_inputs;
  std::vector<Switch> switches;
  /// Whether the switches show every place where a centre is not smooth.
  bool shows_all_switches;
  bool has_jumps;
  /// The last error of each result. A single result may have none.
  std::vector<ErrorLaw> errors;
  /// For each result, whether no score and no error moves it.
  std::vector<bool> is_constant;
  /// The results for which the chance that any fails is wanted.
  std::vector<int> demands;
  /// Those among them whose errors are correlated. None is in two pairs.
  std::vector<ResultPair> pairs;

  int results() const { return std::max<int>(1, std::ssize(errors)); }
  int first_column() const { return results() * kRowFields + std::ssize(pairs); }
  int row_columns() const { return body.columns() - dimensions; }
  int fields_a_variant() const { return first_column() + row_columns(); }
  int variants() const { return row.outputs() / fields_a_variant(); }
  int slopes() const { return variants() / 2; }
  bool is_trimmed() const { return body.outputs() > results() + 1; }
  /// About how many draws a row takes, to plan by.
  double usual_draws() const { return errors.empty() ? 2048 : has_jumps ? 512 : 64; }
};

}  // namespace pozzolan
