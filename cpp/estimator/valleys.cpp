#include "estimator/valleys.hpp"

namespace pozzolan {
namespace {

constexpr std::size_t kStarts = 64;
/// A step halves the distance to the floor of a parabola, so this many reach it from any start.
constexpr int kMostSteps = 10;
/// These lengths are in standard deviations. A point has arrived once its next step is under `kArrived`.
constexpr double kNudge = 1e-4, kSpan = 0.01, kLongestStep = 2, kArrived = 0.05, kSmall = 0.25;
/// A margin times its curvature, over the square of its slope, is 1/2 on a parabola that touches 0, and under
/// 1 on any higher power. It falls to 0 towards a plain crossing, and grows without end towards a floor above
/// 0.
constexpr double kLeastConvexity = 0.25, kMostConvexity = 2;
/// A valley takes a switch of its own if its cosine with each of the others is under this.
constexpr double kLeastCosine = 0.5;
/// A model error blurs every valley, unless the result changes by this many of its sds among the probes.
constexpr double kLeastRelief = 100;

/// Points on their way to one threshold.
class Newton {
 public:
  Newton(Evaluator& evaluator, double threshold)
      : evaluator_(evaluator),
        dimensions_(evaluator.integrand().dimensions),
        threshold_(threshold),
        points_(dimensions_, kStarts),
        uphill_(dimensions_, kStarts),
        outputs_(evaluator.integrand().body.outputs(), kStarts) {
    const double* const* const normals = evaluator.normals(0, 0, kStarts);
    for (int k = 0; k < dimensions_; ++k) {
      for (std::size_t i = 0; i < kStarts; ++i) points_[k][i] = kScoutSpread * normals[k][i];
    }
    measure();
    for (int step = 0; step < kMostSteps && advance(); ++step) measure();
  }

  /// Adds the valleys at whose floors points have arrived.
  void add_valleys(const Mixture& mixture, std::vector<Valley>& valleys) const {
    for (std::size_t i = 0; i < kStarts; ++i) {
      const auto is_beside = [&](const Component& each) { return lies_beside(i, each); };
      if (!(distances_[i] < kArrived) || std::ranges::any_of(mixture, is_beside)) continue;
      std::vector<double> across(dimensions_);
      for (int k = 0; k < dimensions_; ++k) across[k] = uphill_[k][i];
      const auto is_alike = [&](const Valley& other) {
        const double cosine = std::inner_product(across.begin(), across.end(), other.across.begin(), 0.0);
        return other.threshold == threshold_ && std::abs(cosine) > kLeastCosine;
      };
      if (std::ranges::none_of(valleys, is_alike)) valleys.push_back({threshold_, std::move(across)});
    }
  }

 private:
  using Numbers = std::array<double, kStarts>;

  /// Whether `component` has been fitted to a small region, at the foot of point `i`'s slope.
  bool lies_beside(std::size_t i, const Component& component) const {
    double square = 0;
    for (int k = 0; k < dimensions_; ++k)
      square += std::pow(points_[k][i] - component.centre * component.axis[k].of[0], 2);
    return square < kSmall * kSmall && component.along < kSmall && component.across < kSmall;
  }

  /// The centre less the threshold, at the evaluator's points.
  Numbers margins() {
    evaluator_.run(evaluator_.integrand().body, kStarts, outputs_.data());
    Numbers found;
    for (std::size_t i = 0; i < kStarts; ++i) found[i] = outputs_[0][i] - threshold_;
    return found;
  }

  Numbers margins_uphill(double length) {
    for (int k = 0; k < dimensions_; ++k) {
      for (std::size_t i = 0; i < kStarts; ++i)
        evaluator_.scores()[k][i] = points_[k][i] + length * uphill_[k][i];
    }
    return margins();
  }

  /// Finds each point's margin, the direction in which that grows in size, and the length of Newton's step.
  void measure() {
    double* const* const scores = evaluator_.scores();
    for (int k = 0; k < dimensions_; ++k) std::copy_n(points_[k], kStarts, scores[k]);
    margins_ = margins();
    // Slopes are taken as shares of the margin, so that their squares cannot overflow.
    Numbers per_margin, squares{};
    for (std::size_t i = 0; i < kStarts; ++i) per_margin[i] = 1 / (kNudge * margins_[i]);
    for (int k = 0; k < dimensions_; ++k) {
      for (std::size_t i = 0; i < kStarts; ++i) scores[k][i] += kNudge;
      const Numbers nudged = margins();
      std::copy_n(points_[k], kStarts, scores[k]);
      for (std::size_t i = 0; i < kStarts; ++i) {
        uphill_[k][i] = (nudged[i] - margins_[i]) * per_margin[i];
        squares[i] += uphill_[k][i] * uphill_[k][i];
      }
    }
    for (std::size_t i = 0; i < kStarts; ++i) distances_[i] = 1 / std::sqrt(squares[i]);
    for (int k = 0; k < dimensions_; ++k) {
      for (std::size_t i = 0; i < kStarts; ++i) uphill_[k][i] *= distances_[i];
    }
    drop_strays();
  }

  /// A point that is not on the side of a valley gets an infinite distance.
  void drop_strays() {
    const Numbers beyond = margins_uphill(kSpan);
    for (std::size_t i = 0; i < kStarts; ++i) {
      const double spans = distances_[i] / kSpan;
      const double convexity = 2 * spans * (spans * (beyond[i] / margins_[i] - 1) - 1);
      if (!(kLeastConvexity < convexity && convexity < kMostConvexity)) distances_[i] = INFINITY;
    }
  }

  /// False if every point has arrived, has been dropped, or can go no farther out.
  bool advance() {
    bool has_moved = false;
    for (std::size_t i = 0; i < kStarts; ++i) {
      if (!(kArrived <= distances_[i] && distances_[i] < INFINITY)) continue;
      // A step stops short, since a margin of 0 would have no digits left.
      const double length = std::min(distances_[i] - kArrived / 2, kLongestStep);
      for (int k = 0; k < dimensions_; ++k) {
        const double before = points_[k][i];
        points_[k][i] = std::clamp(before - length * uphill_[k][i], -kFarthestScore, kFarthestScore);
        has_moved |= points_[k][i] != before;
      }
    }
    return has_moved;
  }

  Evaluator& evaluator_;
  int dimensions_;
  double threshold_;
  Columns points_, uphill_, outputs_;
  Numbers margins_, distances_;
};

}  // namespace

std::vector<Valley> find_valleys(const Row& row, Evaluator& evaluator, const Mixture& mixture) {
  std::vector<Valley> valleys;
  const std::vector<ErrorLaw>& errors = row.integrand.errors;
  const double relief = row.steepness() + row.bend();
  for (const Event event : events_of(row.fields)) {
    const double blur = row.fields[kScale] * (!errors.empty() && errors[0].lognormal ? event.threshold : 1);
    if (relief < kLeastRelief * std::abs(blur)) continue;
    evaluator.set_row(row.fields, kStarts);
    Newton(evaluator, event.threshold).add_valleys(mixture, valleys);
  }
  return valleys;
}

}  // namespace pozzolan
