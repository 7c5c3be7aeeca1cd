// The first pass, on eight rows at a time. It integrates the smooth ones with few points.
//
// Along the gradient, each replicate is a trapezoid rule at a random offset, with normal weights. That is
// almost exact for a smooth function, far into the tails. Across the gradient the points are random, with
// their first two moments matched. Several results share the points.
#pragma once

#include <bitset>

#include "estimator/accuracy.hpp"
#include "estimator/probes.hpp"

namespace pozzolan {

using LaneSet = std::bitset<kGroup>;

class FirstPass {
 public:
  FirstPass(Evaluator& evaluator, const Goal& goal);

  /// `fields` has the row tape's outputs for eight rows.
  void run(const double* const* fields);

  const Probes& probes() const { return probes_; }
  /// The draws of a row that passes; 0 if the integrand lets none pass.
  std::size_t points() const { return rule_.replicates * TrapezoidRule::kNodes; }
  /// Whether the draws of a row that passes are valid.
  bool is_valid(std::size_t lane) const { return is_valid_[lane]; }

  /// The valid rows in which `values` and `errors` are a result's final figures, as they usually are.
  LaneSet settled(int result) const;
  const Lanes* values(int result) const { return &values_[result * goal_.figures()]; }
  const Lanes* errors(int result) const { return &errors_[result * goal_.figures()]; }
  /// Fills the estimates of any row. False if it is not smooth enough for them to be trusted.
  bool estimates_of(int result, std::size_t lane, Estimate* estimates) const;
  /// The chance that any of the demands fails. It is NaN unless they are all smooth.
  Estimate any_failure(std::size_t lane) const;

 private:
  void make_rule();
  /// Finds the rows in which each result is smooth, and returns the axis for the points.
  const Lanes* aim();
  void evaluate();
  void integrate(int result, const double* const* fields, Replicated* figures);
  void take_constant(int result);
  void integrate_slopes();
  void integrate_any_failure();
  Estimate with_unseen(Estimate probability, std::size_t lane) const;
  const double* const* fields_of(int result) const { return fields_ + result * kRowFields; }

  Evaluator& evaluator_;
  const Integrand& integrand_;
  const Goal& goal_;
  const double* const* fields_ = nullptr;
  Probes probes_;
  /// At each point: its standard normal draws, its scores, the body's outputs, and each demand's chance.
  Columns draws_, scores_, outputs_, chances_;
  /// Each result's column among those chances, or null.
  std::vector<double*> chances_of_;
  std::vector<Lanes> common_axis_;
  TrapezoidRule rule_{};
  /// For each result.
  std::vector<LaneSet> is_smooth_;
  LaneSet is_valid_, are_demands_smooth_;
  std::vector<Replicated> replicated_;
  /// The figures of each result or variant, and the errors of the figures and of each slope's differences.
  std::vector<Lanes> values_, errors_;
  Replicated any_failure_{};
  Lanes any_value_{}, any_error_{};
};

}  // namespace pozzolan
