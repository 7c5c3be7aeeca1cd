// The search for regions that matter to a figure and that a mixture misses, by the cross-entropy method.
// Where an event proves to have many separate regions, they are all sought along random directions.
#pragma once

#include <functional>

#include "estimator/sample.hpp"

namespace pozzolan {

/// Gives each draw of a sample its payoff: what it adds to some figure.
using SetPayoffs = std::function<void(Sample&)>;

/// Draws that a mixture covers too thinly. Each is a lead to a region that needs a proposal of its own.
class Leads {
 public:
  explicit Leads(Mixture& mixture) : mixture_(mixture) {}

  /// Looks for leads among the payoffs that `set_payoffs` has just given `sample`. Their mean is `mass`.
  void look(Sample& sample, const SetPayoffs& set_payoffs, double mass);
  /// The same, where the payoffs are the chances of an event.
  void look_for_event(Sample& sample, const SetPayoffs& set_payoffs, double mass);
  /// Searches from each lead of a sample that had `unit` draws a share. True if the mixture has grown.
  bool follow(Sample& sample, const double* fields, std::size_t unit);
  bool has_found_thin_region() const { return has_found_thin_region_; }
  /// Whether the regions of the events have been sought along rays.
  bool has_swept() const { return has_swept_; }
  /// Whether a lead was left because the mixture was full.
  bool has_overflowed() const { return has_overflowed_; }

 private:
  struct Lead {
    SetPayoffs set_payoffs;
    std::size_t draw;
    double mass;
  };

  /// An event that is to be met along rays from the origin. A payoff over `edge` is inside it.
  struct Sweep {
    SetPayoffs set_payoffs;
    double mass, edge;
  };

  void follow(const Lead& lead, Sample& sample, const double* fields, std::size_t unit, bool has_grown);
  /// Gives the region about `start` a proposal, unless it is negligible beside `mass` or has one.
  void add_region(Sample& sample, const double* fields, std::span<const double> start,
                  const SetPayoffs& set_payoffs, double mass);
  void add_shell(const Sweep& event, Sample& sample, const double* fields);
  void sweep(const Sweep& event, Sample& sample, const double* fields);

  Mixture& mixture_;
  std::vector<Lead> leads_;
  /// The middles of the parts of events that splitting has found.
  std::vector<Component> within_descents_;
  std::vector<Sweep> shells_, sweeps_;
  /// The regions that the cross-entropy method has fitted.
  std::size_t regions_ = 0;
  /// The searches in a row that found nothing new.
  int failures_ = 0;
  bool has_found_thin_region_ = false, has_overflowed_ = false, has_swept_ = false, has_tried_shells_ = false;
};

}  // namespace pozzolan
