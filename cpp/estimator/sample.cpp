#include "estimator/sample.hpp"

#include "estimator/hermite.hpp"

namespace pozzolan {
namespace {

/// How many of the draws nearest to an event stand for it, when none falls in it.
constexpr std::size_t kNearestDraws = 16;
constexpr std::size_t kScanned = 64;
constexpr double kScanStep = 2 * kFarthestScore / (kScanned - 1);

/// The broken line through a rising table with an entry for each node of a line.
double interpolated(const double* from, const double* to, double x) {
  const std::size_t j = std::lower_bound(from + 1, from + Lines::kNodes - 1, x) - from;
  return std::lerp(to[j - 1], to[j], (x - from[j - 1]) / (from[j] - from[j - 1]));
}

}  // namespace

std::vector<Event> events_of(const double* fields) {
  std::vector<Event> events;
  if (!std::isnan(fields[kBelow])) events.push_back({fields[kBelow], 1});
  if (!std::isnan(fields[kAbove])) events.push_back({fields[kAbove], -1});
  return events;
}

void place_draws(Evaluator& evaluator, const Component& component, std::uint32_t stream, std::size_t first,
                 std::size_t count) {
  const Proposal proposal{component.axis.data(), component.centre, component.along, component.across};
  POZZOLAN_ACTIVE(place)(proposal, evaluator.integrand().dimensions, evaluator.normals(stream, first, count),
                         count, evaluator.scores());
}

void Sample::resize(const double* fields, std::size_t size, std::size_t at_once) {
  fields_ = fields;
  size_ = mixture_draws_ = size;
  lines_.count = 0;
  evaluator_.set_row(fields, std::min(at_once, Evaluator::kRoom));
  if (size <= room_) return;
  room_ = std::max<std::size_t>(size, 2048);
  Columns& columns = columns_.emplace(9, room_ + kGroup);
  centres_ = columns[0], valid_ = columns[1], logs_ = columns[2];
  weights_ = columns[3], cover_ = columns[4], payoffs_ = columns[5];
  for_moments_ = integrand_.is_trimmed() ? columns[6] : centres_;
  spots_ = columns[7], spot_values_ = columns[8];
}

void Sample::evaluate(std::size_t first, std::size_t count) {
  double* const outputs[] = {centres_ + first, valid_ + first, for_moments_ + first};
  evaluator_.run(integrand_.body, count, outputs);
}

void Sample::finish() {
  const double* const defined =
      std::find_if(centres_, centres_ + size_, [](double x) { return std::isfinite(x); });
  POZZOLAN_ACTIVE(clean)(centres_, for_moments_, valid_, weights_, size_,
                         defined < centres_ + size_ ? *defined : 0, totals_);
  total_weight_ = total(totals_.weight);
  if (is_lognormal()) POZZOLAN_ACTIVE(log_sizes)(centres_, size_, logs_);
}

void Sample::draw(const double* fields, const Mixture& mixture, std::size_t unit, std::uint32_t stream,
                  const Descents& descents) {
  const std::size_t widest = std::ranges::max_element(mixture, {}, &Component::share)->share;
  resize(fields, shares(mixture) * unit + descents.draws(), std::max(widest * unit, Walk::kBlock));
  std::optional<Splitter> splitter;
  if (!descents.each.empty()) splitter.emplace(evaluator_, mixture, descents, unit, stream);
  SmallBuffer<Proposal, 32> proposals(mixture.size());
  for (std::size_t j = 0; j < mixture.size(); ++j) proposals[j] = mixture[j].proposal(unit);
  std::size_t done = 0;
  for (const Component& component : mixture) {
    for (std::size_t first = 0; first < component.share * unit; first += Evaluator::kRoom) {
      const std::size_t count = std::min(Evaluator::kRoom, component.share * unit - first);
      place_draws(evaluator_, component, stream, first, count);
      evaluate(done, count);
      POZZOLAN_ACTIVE(weigh)(proposals.data(), mixture.size(), integrand_.dimensions, evaluator_.scores(),
                             count, weights_ + done, cover_ + done);
      if (splitter) splitter->divert(count, weights_ + done);
      done += count;
    }
  }
  mixture_draws_ = done;
  if (splitter) {
    split_.resize(descents.draws());
    splitter->descend([&](std::span<const double> weights) {
      evaluate(done, weights.size());
      for (std::size_t i = 0; i < weights.size(); ++i, ++done)
        split_.set(done - mixture_draws_, evaluator_, i, weights_[done] = weights[i]);
    });
  }
  finish();
}

void Sample::take(const double* fields, std::size_t count) {
  resize(fields, count, count);
  evaluate(0, count);
  std::fill_n(weights_, count, 1.0);
  finish();
}

void Sample::scan(const double* fields, const Component& line) {
  constexpr std::size_t count = kScanned;
  resize(fields, count, count);
  evaluator_.set_line(line.axis.data(), -kFarthestScore, kScanStep, count);
  evaluate(0, count);
  const Proposal flat{line.axis.data(), 0, 1e3};
  POZZOLAN_ACTIVE(weigh)(&flat, 1, integrand_.dimensions, evaluator_.scores(), count, weights_, cover_);
  finish();
}

double Sample::likeliest_scanned() const {
  const std::size_t best = likeliest_exposed(0);
  return best < mixture_draws_ ? static_cast<double>(best) * kScanStep - kFarthestScore : NAN;
}

std::vector<double> Sample::gradient_at(const double* fields, std::span<const double> point) {
  constexpr double kNudge = 0.01;
  // Point k is nudged in dimension k, and the others not at all.
  const std::size_t count = rounded_up(point.size() + 1, kDrawMultiple);
  resize(fields, count, count);
  for (std::size_t first = 0; first < count; first += Evaluator::kRoom) {
    const std::size_t part = std::min(Evaluator::kRoom, count - first);
    for (std::size_t k = 0; k < point.size(); ++k) {
      std::fill_n(evaluator_.scores()[k], part, point[k]);
      if (first <= k && k < first + part) evaluator_.scores()[k][k - first] += kNudge;
    }
    evaluate(first, part);
  }
  std::vector<double> gradient(centres_, centres_ + point.size());
  for (double& rise : gradient) rise -= centres_[count - 1];
  return gradient;
}

bool Sample::draw_lines(const double* fields, const Component& lines, std::size_t count) {
  const HermiteRule& rule = hermite_rule();
  resize(fields, Lines::kNodes * count, count);
  // The lines' own weights and terms take the place of what only importance sampling needs.
  lines_ = {centres_, cover_, logs_, spots_, spot_values_, count};
  const Proposal proposal = lines.proposal(count);
  const int dimensions = integrand_.dimensions;
  for (std::size_t first = 0; first < count; first += Evaluator::kRoom) {
    const std::size_t part = std::min(Evaluator::kRoom, count - first);
    // The lines' offsets take the first dimensions, which Sobol points fill best. Their spots take the last.
    const double* const* const normals = evaluator_.normals(0, first, part);
    SmallBuffer<const double*, 32> offsets(dimensions);
    for (int k = 0; k < dimensions; ++k) offsets[k] = normals[(k + dimensions - 1) % dimensions];
    POZZOLAN_ACTIVE(place)({proposal.axis, 0, 1, proposal.across}, dimensions, offsets.data(), part,
                           evaluator_.scores());
    evaluate(first, part);
    std::copy_n(offsets[0], part, spots_ + first);
    std::copy_n(centres_ + first, part, spot_values_ + first);
    for (std::size_t j = 0; j < Lines::kNodes; ++j) {
      POZZOLAN_ACTIVE(place)({proposal.axis, rule.nodes[j], 0, proposal.across}, dimensions, offsets.data(),
                             part, evaluator_.scores());
      evaluate(j * count + first, part);
    }
    POZZOLAN_ACTIVE(weigh)(&proposal, 1, dimensions, evaluator_.scores(), part, cover_ + first, payoffs_);
  }
  for (std::size_t j = 0; j < Lines::kNodes; ++j) {
    for (std::size_t i = 0; i < count; ++i) weights_[j * count + i] = cover_[i] * rule.weights[j];
  }
  const bool rises = POZZOLAN_ACTIVE(fit_lines)(lines_, rule, profile_, roughness_);
  finish();
  for (double& value : profile_) value /= total_weight_;
  return rises && total(totals_.undefined) == 0;
}

double Sample::position_of(double result) const {
  return interpolated(profile_, hermite_rule().nodes, result);
}

double Sample::typical_result(double score, double mean, double spread) const {
  if (lines_.count) return interpolated(hermite_rule().nodes, profile_, score);
  if (!is_lognormal() || mean <= 0) return mean + spread * score;
  const double log_std = std::sqrt(std::log1p(spread / mean * spread / mean));
  return mean * std::exp(log_std * (score - log_std / 2));
}

double Sample::misfit(double probability) const {
  // An orthonormal Hermite polynomial stays within about exp(score²/4) (Cramér), and a tail within half its
  // inverse square.
  return lines_.count ? 0.5 * roughness_ / std::sqrt(std::max(2 * probability, 1e-20)) : 0;
}

Figure Sample::undefined() const {
  const double lost = total(totals_.undefined);
  if (lost == 0 || total_weight_ == 0) return {lost == 0 ? 0.0 : 1.0};
  const Figure odds = ratio(totals_.undefined);
  return odds.scaled(lost / (lost + total_weight_), 1, 0);
}

Figure Sample::ratio(const Lanes& sums) const {
  Figure figure{total(sums) / total_weight_};
  for (std::size_t r = 0; r < kGroup; ++r)
    figure.deviations.of[r] = (sums.of[r] - figure.value * totals_.weight.of[r]) / total_weight_;
  return figure;
}

Tail Sample::tail(Event event, double* payoffs) const {
  Tail found{};
  if (lines_.count) {
    POZZOLAN_ACTIVE(cross_lines)(lines_, hermite_rule(), event, found);
    return found;
  }
  POZZOLAN_ACTIVE(tail)({centres_, logs_, weights_, size_}, has_error() ? integrand_.errors.data() : nullptr,
                        fields_[kScale], event, found, payoffs);
  return found;
}

Figure Sample::share_below(double threshold) const {
  Lanes mass;
  POZZOLAN_ACTIVE(weight_below)({centres_, logs_, weights_, size_}, threshold, mass);
  return ratio(mass);
}

Figure Sample::valid_share() const { return ratio(totals_.valid); }

std::pair<Figure, Figure> Sample::square_deviations(double shift, double unit) {
  Lanes sums, squares;
  POZZOLAN_ACTIVE(deviations)(for_moments_, weights_, size_, shift, 1 / unit, sums, squares, payoffs_);
  return {ratio(sums), ratio(squares)};
}

/// In a tail so heavy that the last nodes still count, about a fifth as much again lies beyond their reach.
std::pair<double, double> Sample::beyond_lines() const {
  constexpr double kShare = 0.2;
  double sizes = 0, squares = 0;
  for (const std::size_t first : {std::size_t{0}, size_ - lines_.count}) {
    for (std::size_t i = first; i < first + lines_.count; ++i)
      sizes += weights_[i] * std::sqrt(payoffs_[i]), squares += weights_[i] * payoffs_[i];
  }
  return {kShare * sizes / total_weight_, kShare * squares / total_weight_};
}

Moments Sample::moments() {
  const bool lognormal = is_lognormal();
  const double factor = fields_[kErrorMean], error_std = fields_[kErrorStd];
  const double range = totals_.highest - totals_.lowest;
  const double shift = range == 0 ? for_moments_[0] : totals_.sum / total_weight_;
  // In this unit no square overflows, however large or small the results are.
  const double unit = std::max({range, lognormal ? std::abs(shift) : error_std, 1e-300});
  const auto [first, second] = square_deviations(shift, unit);

  const double mean = shift / unit + first.value,
               gain = factor * factor + (lognormal ? error_std * error_std : 0);
  const double added = lognormal ? error_std * mean : error_std / unit;
  const double variance = gain * std::max(second.value - first.value * first.value, 0.0) + added * added;
  const double std = unit * std::sqrt(variance), rounding = kRounding * std + misfit(1) / 3;
  const auto [beyond_mean, beyond_variance] = beyond_lines();
  Figure spread{std, {}, rounding + (variance > 0 ? beyond_variance / (2 * variance) * std : 0)};
  for (std::size_t r = 0; r < kGroup && variance > 0; ++r) {
    const double through_mean = lognormal ? 2 * added * error_std * first.deviations.of[r] : 0;
    spread.deviations.of[r] = (gain * second.deviations.of[r] + through_mean) / (2 * variance) * std;
  }
  return {first.scaled((shift + unit * first.value) * factor, unit * factor, rounding + unit * beyond_mean),
          spread, shift, unit, variance / gain};
}

Figure Sample::probability(Event event) {
  const Tail found = tail(event, payoffs_);
  Figure figure = ratio(found.mass);
  // One more or one fewer draw like the weightiest might have been counted, whatever the replicates say.
  figure.bias =
      kRounding * figure.value + (integrand_.has_random_inputs ? 0.7 * found.heaviest / total_weight_ : 0);
  if (lines_.count)
    figure.bias += kUnseenProbability + (misfit(figure.value) * found.density + found.slack) / total_weight_;
  return figure;
}

std::pair<Event, bool> Sample::nearest_draws(Event event) const {
  std::vector<double> values(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    const double value = event.side * centres_[i];
    values[i] = value < event.side * event.threshold ? INFINITY : value;
  }
  std::ranges::partial_sort(values, values.begin() + kNearestDraws);
  const double first = values[0], last = values[kNearestDraws - 1];
  // Draws that crowd together far from the threshold are not closing in on it, so the first will do.
  const bool is_far = first - event.side * event.threshold > 4 * (last - first);
  return {{event.side * std::nextafter(is_far ? first : last, INFINITY), event.side}, first == last};
}

std::optional<std::vector<double>> Sample::middle_of_split_payoffs() const {
  if (size_ == mixture_draws_) return std::nullopt;
  std::vector<double> middle(integrand_.dimensions);
  double mass = 0;
  for (std::size_t i = mixture_draws_; i < size_; ++i) {
    const double part = weights_[i] * payoffs_[i];
    mass += part;
    for (std::size_t k = 0; k < middle.size(); ++k) middle[k] += part * split_.scores(i - mixture_draws_)[k];
  }
  if (!(mass > 0.1 * std::inner_product(weights_, weights_ + mixture_draws_, payoffs_, 0.0)))
    return std::nullopt;
  for (double& score : middle) score /= mass;
  return middle;
}

std::size_t Sample::likeliest_exposed(double limit) const {
  return POZZOLAN_ACTIVE(likeliest_exposed)(payoffs_, weights_, cover_, mixture_draws_, limit);
}

}  // namespace pozzolan
