#include "engine/pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace pozzolan {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPollEvery = 30ms;
/// How long an idle thread watches for the next job before it sleeps.
constexpr auto kWatchFor = 100us;
/// The least work, in nanoseconds, that pays for handing it to a thread that is watching, or asleep.
constexpr double kWorthSharing = 1'600, kWorthWaking = 40'000;
/// Tasks are long enough to hide the handing out, and short enough to stop soon.
constexpr double kShortestTask = 2'000, kLongestTask = 400'000;

void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// A run of tasks. Each thread starts on its own, which keeps its rows in its cache, and then helps the rest.
struct alignas(64) Share {
  std::atomic<std::size_t> next;
  std::size_t end;
};

struct Job {
  const Crew& crew;
  const std::function<void(std::size_t, const Worker&)>& task;
  int threads;
  Share* shares;
  std::atomic<bool> stop{false};
  std::exception_ptr failure{};

  void guarded(auto&& work) {
    try {
      work();
    } catch (...) {
      if (!stop.exchange(true)) failure = std::current_exception();
    }
  }

  void work(int index) {
    const Worker worker{index, crew, stop};
    guarded([&] {
      for (int turn = 0; turn < threads; ++turn) {
        Share& share = shares[(index + turn) % threads];
        for (std::size_t i; share.next < share.end && (i = share.next++) < share.end;) {
          if (worker.cancelled()) return;
          task(i, worker);
        }
      }
    });
  }
};

class Pool {
 public:
  /// Never destroyed, so no thread outlives it. A forked child has none of the threads, and starts anew.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  bool take() { return !taken_.exchange(true, std::memory_order_acquire); }

  /// Only after take(), which this undoes.
  void run(Job& job, std::size_t tasks) {
    job.shares = shares_;
    for (int i = 0; i < job.threads; ++i) {
      shares_[i].next.store(tasks * i / job.threads, std::memory_order_relaxed);
      shares_[i].end = tasks * (i + 1) / job.threads;
    }
    hire(job.threads - 1);
    job_ = &job;
    door_ = kOpen;
    for (int i = 1; i < job.threads; ++i) seats_[i].call();
    job.work(0);
    // A thread that has not come by now is not waited for.
    door_ -= kOpen;
    for (int spins = 0; door_ != 0; ++spins) {
      if (spins < 2000) {
        pause();
        continue;
      }
      job.guarded([&] { Worker{0, job.crew, job.stop}.cancelled(); });
      spins < 3000 ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
    }
    taken_.store(false, std::memory_order_release);
  }

 private:
  static constexpr int kOpen = 1 << 30;

  struct alignas(64) Seat {
    std::atomic<bool> called{false}, asleep{false};
    std::mutex mutex;
    std::condition_variable bell;

    void call() {
      called = true;
      if (!asleep) return;
      {
        const std::lock_guard lock(mutex);
      }
      bell.notify_one();
    }

    void await_call() {
      for (const auto until = Clock::now() + kWatchFor; !called && Clock::now() < until;) pause();
      if (!called) {
        std::unique_lock lock(mutex);
        asleep = true;
        bell.wait(lock, [&] { return called.load(); });
        asleep = false;
      }
      called = false;
    }
  };

  void hire(int wanted) noexcept {
    try {
      for (; hired_ < wanted; ++hired_) std::thread([this, index = hired_ + 1] { serve(index); }).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give. Those we have will share the work.
    }
  }

  [[noreturn]] void serve(int index) {
    for (;;) {
      seats_[index].await_call();
      int door = door_;
      while (door >= kOpen && !door_.compare_exchange_weak(door, door + 1)) {
      }
      if (door < kOpen) continue;
      if (index < job_->threads) job_->work(index);
      --door_;
    }
  }

  std::atomic<bool> taken_{false};
  int hired_ = 0;
  /// kOpen while threads may join the job, plus the number inside.
  alignas(64) std::atomic<int> door_{0};
  Job* job_ = nullptr;
  Share shares_[kMostThreads];
  Seat seats_[kMostThreads];
};

int allowed_processors() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int default_threads() {
  static const int chosen = std::getenv("POZZOLAN_THREADS") ? std::atoi(std::getenv("POZZOLAN_THREADS")) : 0;
  return std::clamp(chosen > 0 ? chosen : allowed_processors(), 1, kMostThreads);
}

Crew Crew::sized_for(std::size_t tasks, double nanoseconds) const {
  if (tasks < 2 || nanoseconds < 2 * kWorthSharing) return {1, poll};
  // Short jobs are shared only when they come in a run, which keeps the threads awake.
  thread_local Clock::time_point last_job;
  thread_local int processors = 0;
  const auto now = Clock::now();
  const bool in_a_run = now - last_job < kWatchFor + std::chrono::duration<double, std::nano>(nanoseconds);
  last_job = now;
  if (!in_a_run || nanoseconds > kWorthWaking || processors == 0) processors = default_threads();
  const double worth = std::min<double>(tasks, nanoseconds / (in_a_run ? kWorthSharing : kWorthWaking));
  return {
      static_cast<int>(std::clamp<double>(worth, 1, std::min(threads ? threads : processors, kMostThreads))),
      poll};
}

bool Worker::cancelled() const {
  if (index == 0 && crew.poll && !stop) {
    thread_local Clock::time_point due;
    if (const auto now = Clock::now(); now >= due) {
      due = now + kPollEvery;
      crew.poll();
    }
  }
  return stop;
}

void parallel_for(std::size_t tasks, const Crew& crew,
                  const std::function<void(std::size_t, const Worker&)>& task) {
  const std::size_t most = std::min(crew.threads ? crew.threads : default_threads(), kMostThreads);
  Share everything{0, tasks};
  Job job{crew, task, static_cast<int>(std::min(most, tasks)), &everything};
  if (job.threads > 1 && Pool::instance().take()) {
    Pool::instance().run(job, tasks);
  } else {
    job.threads = 1;
    job.work(0);
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

RowSplit::RowSplit(std::size_t rows, std::size_t multiple, double nanoseconds, const Crew& whole)
    : crew(whole.sized_for(rows / multiple, nanoseconds)), rows(rows) {
  const double a_thread = nanoseconds / crew.threads;
  const double a_task =
      crew.threads == 1 ? kLongestTask : std::clamp(a_thread / 8, kShortestTask, kLongestTask);
  const std::size_t tasks = static_cast<std::size_t>(a_thread / a_task + 1) * crew.threads;
  rows_a_task = ((std::max<std::size_t>(rows, 1) - 1) / tasks / multiple + 1) * multiple;
}

void RowSplit::run(const std::function<void(std::size_t, std::size_t, const Worker&)>& task) const {
  parallel_for((rows + rows_a_task - 1) / rows_a_task, crew, [&](std::size_t i, const Worker& worker) {
    task(i * rows_a_task, std::min(rows, (i + 1) * rows_a_task), worker);
  });
}

}  // namespace pozzolan
