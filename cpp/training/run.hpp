// A training run's threads, time limit and progress.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

#include "engine/pool.hpp"

namespace pozzolan::training {

class Run {
 public:
  /// `report` gets the share done, on the caller's thread, and may throw to cancel.
  Run(ThreadOptions options, double seconds, std::function<void(double)> report)
      : options_(std::move(options)), seconds_(seconds), report_(std::move(report)) {
    if (options_.threads == 0) options_.threads = default_threads();
  }

  /// Calls `task(index, worker)` for each index below `tasks`, in any order.
  void each(std::size_t tasks, const std::function<void(std::size_t, const Worker&)>& task) const {
    parallel_for(tasks, options_, task);
  }

  /// One `Scratch` for each `Worker::index` that a job of `tasks` tasks can have.
  template <class Scratch>
  std::vector<Scratch> per_worker(std::size_t tasks, const auto&... arguments) const {
    std::vector<Scratch> all;
    while (all.size() < std::min<std::size_t>(tasks, options_.threads)) all.emplace_back(arguments...);
    return all;
  }

  /// Begins the stage that lies between two shares of the run's time and of its progress.
  void begin_stage(double start, double end) { stage_start_ = start, stage_end_ = end; }
  bool out_of_time() const { return elapsed() >= seconds_ * stage_end_; }
  /// The share of the stage that is done, by its work or by its time.
  double share_done(std::size_t done, std::size_t total) const {
    const double by_time = (elapsed() / seconds_ - stage_start_) / (stage_end_ - stage_start_);
    return std::min(1.0, std::max(static_cast<double>(done) / static_cast<double>(total), by_time));
  }

  /// To be called often, between jobs: reports progress, lets the user cancel, and says whether time is left.
  bool proceed(std::size_t done, std::size_t total) {
    if (const double now = elapsed(); now >= next_report_) {
      next_report_ = now + 0.03;
      if (options_.poll) options_.poll();
      report_(stage_start_ + (stage_end_ - stage_start_) * share_done(done, total));
    }
    return !out_of_time();
  }

 private:
  using Clock = std::chrono::steady_clock;
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  ThreadOptions options_;
  double seconds_, stage_start_ = 0, stage_end_ = 1, next_report_ = 0;
  std::function<void(double)> report_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace pozzolan::training
