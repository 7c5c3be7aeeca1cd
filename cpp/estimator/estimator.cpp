#include "estimator/estimator.hpp"

#include <utility>

#include "estimator/first_pass.hpp"
#include "estimator/importance.hpp"
#include "estimator/line_sampling.hpp"

namespace pozzolan {

/// Estimates one group of rows after another, reusing its scratch.
class Estimation::Rows {
 public:
  Rows(Estimation& estimation, std::size_t rows, double* results, std::size_t stride)
      : integrand_(estimation.integrand_),
        goal_(estimation.goal_),
        done_(estimation.done_),
        results_(results),
        fields_a_row_(estimation.fields()),
        stride_(stride),
        result_stride_(stride * estimation.fields_a_result()),
        row_scalars_(integrand_.row, estimation.parameters_, estimation.tables_, rows),
        evaluator_(integrand_, estimation.tables_, goal_.seed),
        first_pass_(evaluator_, goal_),
        sample_(evaluator_),
        group_(integrand_.row.outputs()),
        fields_(integrand_.row.outputs()),
        steps_(integrand_.slopes()) {
    result_.estimates.resize(goal_.figures() * (1 + integrand_.slopes()));
  }

  void estimate(std::size_t begin, std::size_t end, const ThreadOptions& options) {
    for (std::size_t first = begin; first < end; first += kGroup) {
      const std::size_t place = (first - begin) % kRowBlock;
      if (place == 0) row_scalars_.compute(first, std::min(kRowBlock, end - first));
      for (std::size_t k = 0; k < group_.size(); ++k) group_[k] = row_scalars_.column(k) + place;
      // The fields lie too far apart for the processor to foresee, and a store that misses holds up all
      // others.
      for (std::size_t k = 0; first + 3 * kGroup <= end && k < fields_a_row_; ++k)
        __builtin_prefetch(results_ + k * stride_ + first + 2 * kGroup, 1);
      first_pass_.run(group_.data());
      const std::size_t count = std::min(kGroup, end - first);
      for (int result = 0; result < integrand_.results(); ++result) {
        double* const out = results_ + result * result_stride_ + first;
        const LaneSet settled = count == kGroup ? first_pass_.settled(result) : LaneSet();
        if (settled.any()) write_group(result, out);
        for (std::size_t lane = 0; lane < count && !settled.all(); ++lane) {
          if (settled[lane]) continue;
          estimate_row(result, place, lane, options);
          write_row(result, out + lane);
        }
      }
      if (!integrand_.demands.empty())
        write_any_failure(results_ + integrand_.results() * result_stride_ + first, count);
    }
    done_ += end - begin;
  }

 private:
  /// The row is in `lane` of the group at `place` among the row scalars.
  void estimate_row(int result, std::size_t place, std::size_t lane, const ThreadOptions& options) {
    result_.status = group_[result * kRowFields + kStatus][lane];
    if (passes(result, lane)) return;
    if (result_.status != 0 || integrand_.results() > 1) {
      std::ranges::fill(result_.estimates, Estimate{NAN, NAN});
      result_.draws = 0, result_.converged = integrand_.results() == 1;
      result_.valid_share = result_.undefined = NAN;
      return;
    }
    row_scalars_.copy(place + lane, fields_.data());
    sample({integrand_, goal_, first_pass_.probes(), lane, fields_.data()}, options);
  }

  bool passes(int result, std::size_t lane) {
    std::vector<Estimate>& estimates = result_.estimates;
    if (!first_pass_.estimates_of(result, lane, estimates.data())) return false;
    // Of several results, only their own runs can tell which is outside its validity.
    if (integrand_.results() > 1 && !first_pass_.is_valid(lane)) return false;
    for (std::size_t j = 0; j < steps_.size(); ++j)
      steps_[j] = group_[(2 * j + 1) * integrand_.fields_a_variant() + kStep][lane];
    result_.draws = static_cast<double>(first_pass_.points());
    result_.valid_share = first_pass_.is_valid(lane), result_.undefined = 0;
    const auto moments = static_cast<int>(group_[result * kRowFields + kMoments][lane]);
    result_.converged = goal_.shortfall(estimates, steps_, moments, estimates[kStd].value) <= 1;
    return result_.converged;
  }

  void sample(const Row& row, const ThreadOptions& options) {
    std::optional<Round> by_lines = sample_lines(row, sample_);
    const Round round = by_lines ? std::move(*by_lines) : sample_by_importance(row, sample_, options);
    const bool is_undefined = round.undefined > row.most_undefined();
    const double valid_share = round.valid_share.value;
    result_.converged = is_undefined || round.shortfall(row) <= 1;
    result_.draws = round.draws, result_.undefined = round.undefined;
    result_.valid_share = valid_share > 1 - kNegligibleShare ? 1 : valid_share;
    result_.estimates = round.stated_estimates();
    if (is_undefined) std::ranges::fill(result_.estimates, Estimate{NAN, NAN});
  }

  /// Beside a probability this small, a region that was never sought could be the greater part.
  Estimate with_true_bound(Estimate probability) const {
    const double rarer = std::min(probability.value, 1 - probability.value);
    if (integrand_.has_random_inputs && rarer < 10 * kUnseenProbability)
      probability.error = std::max(probability.error, kUnseenProbability);
    return probability;
  }

  void write_row(int result, double* field) {
    const auto put = [&](double value) { *std::exchange(field, field + stride_) = value; };
    put(result_.status), put(result_.draws), put(result_.converged);
    if (!integrand_.is_constant[result])
      result_.estimates[kProbability] = with_true_bound(result_.estimates[kProbability]);
    for (std::size_t k = 0; k < result_.estimates.size(); ++k) {
      put(result_.estimates[k].value), put(result_.estimates[k].error);
      if (k + 1 == goal_.figures()) put(result_.valid_share), put(result_.undefined);
    }
  }

  /// Writes eight rows at once, as if the first pass had settled them all.
  void write_group(int result, double* field) {
    const auto put = [&](const Lanes& lanes) {
      std::ranges::copy(lanes.of, std::exchange(field, field + stride_));
    };
    const auto put_same = [&](double value) {
      std::fill_n(std::exchange(field, field + stride_), kGroup, value);
    };
    put_same(0), put_same(static_cast<double>(first_pass_.points())), put_same(1);
    for (std::size_t k = 0; k < goal_.figures(); ++k)
      put(first_pass_.values(result)[k]), put(first_pass_.errors(result)[k]);
    put_same(1), put_same(0);
  }

  void write_any_failure(double* field, std::size_t count) {
    for (std::size_t lane = 0; lane < count; ++lane) {
      Estimate found = first_pass_.any_failure(lane);
      found = found.error <= goal_.tolerance(kProbability, found, 0) ? with_true_bound(found)
                                                                     : Estimate{NAN, NAN};
      field[lane] = found.value, field[stride_ + lane] = found.error;
    }
  }

  const Integrand& integrand_;
  const Goal& goal_;
  std::atomic<std::uint64_t>& done_;
  double* results_;
  std::size_t fields_a_row_;
  /// From one field to the next, and from one result to the next.
  std::size_t stride_, result_stride_;
  RowScalars row_scalars_;
  Evaluator evaluator_;
  FirstPass first_pass_;
  Sample sample_;
  /// The fields of the eight rows in hand, and of one of them.
  std::vector<const double*> group_;
  std::vector<double> fields_, steps_;
  struct {
    std::vector<Estimate> estimates;
    double status, draws, valid_share, undefined;
    bool converged;
  } result_{};
};

void Estimation::run(std::size_t rows, double* results, const ThreadOptions& options) {
  if (rows <= kGroup) return Rows(*this, rows, results, rows).estimate(0, rows, options);
  // Rows differ a thousandfold in their cost, so the tasks are small, and any thread takes the next.
  const double nanoseconds = static_cast<double>(rows) * integrand_.variants() * integrand_.usual_draws() *
                             (integrand_.body.nanoseconds() + 3);
  const std::size_t rows_a_task = std::clamp<std::size_t>(rounded_up(rows / 256, kGroup), kGroup, kRowBlock);
  const std::size_t tasks = rounded_up(rows, rows_a_task) / rows_a_task;
  const ThreadOptions sized = options.sized_for(tasks, nanoseconds);
  std::vector<std::unique_ptr<Rows>> scratch(sized.threads);
  parallel_for(tasks, sized, [&](std::size_t i, const Worker& worker) {
    auto& own = scratch[worker.index];
    if (!own) own = std::make_unique<Rows>(*this, rows_a_task, results, rows);
    own->estimate(i * rows_a_task, std::min((i + 1) * rows_a_task, rows), on_this_thread(worker));
  });
}

}  // namespace pozzolan
