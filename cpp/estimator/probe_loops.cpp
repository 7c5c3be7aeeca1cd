// The loops that read the probes, in which each lane is a row.
#include "estimator/group.hpp"

namespace pozzolan::POZZOLAN_ISA {

void repeat(const double* const* lanes, int columns, std::size_t count, double* const* out) {
  for (int k = 0; k < columns; ++k) {
    const Group group = Group::load(lanes[k]);
    double* const column = out[k];
    for (std::size_t i = 0; i < count; ++i) group.store(column + i * kGroup);
  }
}

void survey(const double* centres, int dimensions, Lanes* axis, Survey& found) {
  const Group origin = at(centres, 0);
  Group largest = 0.0;
  for (int k = 0; k < dimensions; ++k) {
    Group slope =
        (at(centres, 1 + k * kProbesAnAxis) - at(centres, 2 + k * kProbesAnAxis)) * (0.5 / kProbeScores[0]);
    slope = where(abs(slope) < kInfinity, slope, 0.0);
    slope.store(axis[k].of);
    largest = at_least(largest, abs(slope));
  }
  // Where the centre is flat, the first axis stands in for the gradient.
  const Group::Test is_flat = largest < 1e-300;
  const Group per_largest = where(is_flat, 1.0, 1.0 / largest);
  where(is_flat, 1.0, load(axis[0])).store(axis[0].of);
  Group squares = 0.0;
  for (int k = 0; k < dimensions; ++k) {
    const Group slope = load(axis[k]) * per_largest;
    squares = fma(slope, slope, squares);
  }
  const Group length = sqrt(squares), per_length = per_largest / length;
  for (int k = 0; k < dimensions; ++k) (load(axis[k]) * per_length).store(axis[k].of);
  (length * largest).store(found.steepness.of);
  Group bend = 0.0;
  for (int k = 0; k < dimensions; ++k) {
    const auto rise = [&](std::size_t j) { return at(centres, 1 + k * kProbesAnAxis + j) - origin; };
    constexpr double kOutward = kProbeScores[2] / kProbeScores[0];
    // The points follow a bend along the gradient, so that counts for only a third.
    const Group off_line =
        at_least(abs(fnma(rise(0), kOutward, rise(2))), abs(fnma(rise(1), kOutward, rise(3)))) *
        fnma(load(axis[k]) * load(axis[k]), 2.0 / 3, 1.0);
    bend = at_least(bend, where(off_line == off_line, off_line, kInfinity));
  }
  bend.store(found.bend.of);
}

/// Along each axis, a margin is taken to fall as steeply as any probe shows. A margin that has no value at
/// some probe counts as very near.
void nearest_zero(const double* const* margins, int count, int dimensions, Lanes& distance) {
  Group steepest = 0.0;
  for (int m = 0; m < count; ++m) {
    const Group origin = at(margins[m], 0), sign = sign_bit(origin),
                per_origin = 1.0 / at_least(abs(origin), 1e-300);
    Group steepness = 0.0, is_defined = origin, products[kCorners];
    for (std::size_t corner = 0; corner < kCorners; ++corner)
      products[corner] = origin - at(margins[m], 1 + dimensions * kProbesAnAxis + corner);
    for (int k = 0; k < dimensions; ++k) {
      Group drops[kProbesAnAxis];
      POZZOLAN_UNROLL for (std::size_t j = 0; j < kProbesAnAxis; ++j) drops[j] =
          origin - at(margins[m], 1 + k * kProbesAnAxis + j);
      // A valley between the inner probes makes neither of them fall, so their mean change counts too.
      Group fall = (abs(drops[0]) + abs(drops[1])) * (0.5 / kProbeScores[0]);
      POZZOLAN_UNROLL for (std::size_t j = 0; j < kProbesAnAxis; ++j) {
        fall = at_least(fall, (drops[j] ^ sign) * (1 / __builtin_fabs(kProbeScores[j])));
        is_defined = is_defined + drops[j];
      }
      steepness = fma(fall * per_origin, fall * per_origin, steepness);
      POZZOLAN_UNROLL for (std::size_t corner = 0; corner < kCorners; ++corner) products[corner] =
          products[corner] - (corner_probe(corner, k) ? drops[1] : drops[0]);
    }
    for (const Group product : products) {
      // What the axes do not explain is taken as a product of two scores. That is half the square of a
      // distance.
      steepness =
          fma(abs(product) * per_origin, 0.5 / (kCorners * kProbeScores[0] * kProbeScores[0]), steepness);
      is_defined = is_defined + product;
    }
    steepest = at_least(steepest, where(is_defined == is_defined, steepness, kInfinity));
  }
  (1.0 / sqrt(steepest)).store(distance.of);
}

}  // namespace pozzolan::POZZOLAN_ISA
