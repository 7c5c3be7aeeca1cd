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
  /// `report` may be empty. It gets the share done, on the caller's thread, and may throw to cancel.
  Run(Crew crew, double seconds, std::function<void(double)> report = {})
      : crew_(std::move(crew)), seconds_(seconds), report_(std::move(report)) {
    if (crew_.threads == 0) crew_.threads = default_threads();
  }

  /// Calls `task(index, worker)` for each index below `tasks`, in any order.
  void each(std::size_t tasks, const std::function<void(std::size_t, const Worker&)>& task) const {
    parallel_for(tasks, crew_, task);
  }

  /// One `Scratch` for each `Worker::index` that a job of `tasks` tasks can have.
  template <class Scratch>
  std::vector<Scratch> per_worker(std::size_t tasks, const auto&... arguments) const {
    std::vector<Scratch> all;
    while (all.size() < std::min<std::size_t>(tasks, crew_.threads)) all.emplace_back(arguments...);
    return all;
  }

  /// Makes time seem to run out while `share` of it is left, until the next call.
  void reserve(double share) { reserved_ = share; }
  bool out_of_time() const { return elapsed() >= seconds_ * (1 - reserved_); }

  /// To be called often, between jobs: reports progress, lets the crew cancel, and says whether time is left.
  bool proceed(std::size_t done, std::size_t total) {
    if (const double now = elapsed(); now >= next_report_) {
      next_report_ = now + 0.03;
      if (crew_.poll) crew_.poll();
      if (report_)
        report_(
            std::min(1.0, std::max(static_cast<double>(done) / static_cast<double>(total), now / seconds_)));
    }
    return !out_of_time();
  }

 private:
  using Clock = std::chrono::steady_clock;
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  Crew crew_;
  double seconds_, reserved_ = 0, next_report_ = 0;
  std::function<void(double)> report_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace pozzolan::training
