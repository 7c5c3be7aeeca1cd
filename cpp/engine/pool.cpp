#include "engine/pool.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "system/processor.hpp"
#include "system/system.hpp"

namespace pozzolan {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPollEvery = 30ms;
/// How long an idle thread spins, waiting for the next job, before it sleeps.
constexpr auto kSpinFor = 100us;
/// The least work, in nanoseconds, that pays for handing it to a thread that is spinning, or asleep.
constexpr double kWorthSharing = 1'600, kWorthWaking = 40'000;
/// Tasks are long enough to hide the handing out, and short enough to stop soon.
constexpr double kShortestTask = 2'000, kLongestTask = 400'000;

/// Work stealing: each thread starts on its own range, whose rows stay in its cache, and then helps the rest.
struct alignas(64) TaskRange {
  std::atomic<std::size_t> next;
  std::size_t end;
};

struct Job {
  const ThreadOptions& options;
  const std::function<void(std::size_t, const Worker&)>& task;
  int threads;
  TaskRange* ranges;
  std::atomic<bool> stop{false};
  std::exception_ptr failure{};

  void catching(auto&& work) {
    try {
      work();
    } catch (...) {
      if (!stop.exchange(true)) failure = std::current_exception();
    }
  }

  void work(int index) {
    const Worker worker{index, options, stop};
    catching([&] {
      for (int turn = 0; turn < threads; ++turn) {
        TaskRange& range = ranges[(index + turn) % threads];
        for (std::size_t i; range.next < range.end && (i = range.next++) < range.end;) {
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
      system::on_fork([] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  bool try_acquire() { return !busy_.exchange(true, std::memory_order_acquire); }

  /// Needs a successful try_acquire(), and releases the pool at the end.
  void run(Job& job, std::size_t tasks) {
    job.ranges = ranges_;
    for (int i = 0; i < job.threads; ++i) {
      ranges_[i].next.store(tasks * i / job.threads, std::memory_order_relaxed);
      ranges_[i].end = tasks * (i + 1) / job.threads;
    }
    spawn(job.threads - 1);
    job_ = &job;
    active_.store(kOpen, std::memory_order_release);
    for (int i = 1; i < job.threads; ++i) {
      slots_[i].has_job = true;
      slots_[i].wake();
    }
    job.work(0);
    // Close the job: a thread that has not joined it by now is not waited for.
    active_ -= kOpen;
    wait_for_workers(job);
    busy_.store(false, std::memory_order_release);
  }

 private:
  static constexpr int kOpen = 1 << 30;
  static constexpr std::size_t kMemoryReserve = 64 << 20;

  struct alignas(64) WorkerSlot {
    std::atomic<bool> has_job{false}, asleep{false};
    std::mutex mutex;
    std::condition_variable woken;

    /// Call it after making true what the thread waits for.
    void wake() {
      if (!asleep) return;
      {
        const std::lock_guard lock(mutex);
      }
      woken.notify_one();
    }

    /// Sleeps until `ready()`, or for about `longest`.
    void sleep(auto ready, Clock::duration longest) {
      std::unique_lock lock(mutex);
      asleep = true;
      woken.wait_for(lock, longest, ready);
      asleep = false;
    }

    void wait_for_job() {
      for (const auto until = Clock::now() + kSpinFor; !has_job && Clock::now() < until;) system::pause();
      while (!has_job) sleep([&] { return has_job.load(); }, 1h);
      has_job = false;
    }
  };

  /// The last worker wakes the caller. Short sleeps would not do: on Windows each lasts up to 16 ms.
  void wait_for_workers(Job& job) {
    const auto finished = [&] { return active_ == 0; };
    for (int spins = 0; spins < 2000 && !finished(); ++spins) system::pause();
    for (int yields = 0; !finished(); ++yields) {
      job.catching([&] { Worker{0, job.options, job.stop}.cancelled(); });
      yields < 1000 ? std::this_thread::yield() : slots_[0].sleep(finished, kPollEvery);
    }
  }

  void spawn(int wanted) noexcept {
    if (spawned_ >= wanted) return;
    try {
      // Under a cap on memory, the threads' stacks must not take the last of it from their work.
      const auto release = [](void* memory) { ::operator delete(memory); };
      const std::unique_ptr<void, decltype(release)> reserve(::operator new(kMemoryReserve), release);
      for (; spawned_ < wanted; ++spawned_)
        std::thread([this, index = spawned_ + 1] { worker_loop(index); }).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give. Those we have will share the work.
    }
  }

  [[noreturn]] void worker_loop(int index) {
    for (;;) {
      slots_[index].wait_for_job();
      // The runtime allocates a thread's record of exceptions on first use, and aborts if memory has run out.
      std::ignore = std::current_exception();
      int active = kOpen;  // a guess, which saves fetching the cache line twice
      while (active >= kOpen && !active_.compare_exchange_weak(active, active + 1)) {
      }
      if (active < kOpen) continue;
      if (index < job_->threads) job_->work(index);
      if (--active_ == 0) slots_[0].wake();
    }
  }

  std::atomic<bool> busy_{false};
  int spawned_ = 0;
  /// kOpen while threads may join the job, plus the number that are working on it.
  alignas(64) std::atomic<int> active_{0};
  Job* job_ = nullptr;
  TaskRange ranges_[kMostThreads];
  WorkerSlot slots_[kMostThreads];
};

std::atomic<int> thread_limit{kMostThreads};

}  // namespace

int default_threads() {
  static const int chosen = std::getenv("POZZOLAN_THREADS") ? std::atoi(std::getenv("POZZOLAN_THREADS")) : 0;
  return std::clamp(chosen > 0 ? chosen : std::min(system::allowed_processors(), thread_limit.load()), 1,
                    kMostThreads);
}

void limit_threads(int most) { thread_limit = std::max(most, 1); }

ThreadOptions ThreadOptions::sized_for(std::size_t tasks, double nanoseconds) const {
  if (tasks < 2 || nanoseconds < 2 * kWorthSharing) return {1, poll};
  // Short jobs are shared only when they come in a burst, which keeps the threads awake.
  thread_local Clock::time_point last_job;
  thread_local int processors = 0, known_limit = 0;
  const auto now = Clock::now();
  const bool in_burst = now - last_job < kSpinFor + std::chrono::duration<double, std::nano>(nanoseconds);
  last_job = now;
  // Counting the processors takes a system call, which a burst of short jobs does without.
  if (!in_burst || nanoseconds > kWorthWaking || known_limit != thread_limit) {
    known_limit = thread_limit;
    processors = default_threads();
  }
  const double worth = std::min<double>(tasks, nanoseconds / (in_burst ? kWorthSharing : kWorthWaking));
  return {
      static_cast<int>(std::clamp<double>(worth, 1, std::min(threads ? threads : processors, kMostThreads))),
      poll};
}

bool Worker::cancelled() const {
  if (index == 0 && options.poll && !stop) {
    thread_local Clock::time_point due;
    if (const auto now = Clock::now(); now >= due) {
      options.poll();
      due = now + kPollEvery;  // only now, since a nested job's poll asks the outer job, through here
    }
  }
  return stop;
}

void parallel_for(std::size_t tasks, const ThreadOptions& options,
                  const std::function<void(std::size_t, const Worker&)>& task) {
  const std::size_t most = std::min(options.threads ? options.threads : default_threads(), kMostThreads);
  TaskRange everything{0, tasks};
  Job job{options, task, static_cast<int>(std::min(most, tasks)), &everything};
  if (job.threads > 1 && Pool::instance().try_acquire()) {
    Pool::instance().run(job, tasks);
  } else {
    job.threads = 1;
    job.work(0);
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

RowSplit::RowSplit(std::size_t rows, std::size_t multiple, double nanoseconds, const ThreadOptions& allowed)
    : options(allowed.sized_for(rows / multiple, nanoseconds)), rows(rows) {
  const double per_thread = nanoseconds / options.threads;
  const double per_task =
      options.threads == 1 ? kLongestTask : std::clamp(per_thread / 8, kShortestTask, kLongestTask);
  const std::size_t tasks = static_cast<std::size_t>(per_thread / per_task + 1) * options.threads;
  rows_per_task = ((std::max<std::size_t>(rows, 1) - 1) / tasks / multiple + 1) * multiple;
}

void RowSplit::run(const std::function<void(std::size_t, std::size_t, const Worker&)>& task) const {
  parallel_for((rows + rows_per_task - 1) / rows_per_task, options, [&](std::size_t i, const Worker& worker) {
    task(i * rows_per_task, std::min(rows, (i + 1) * rows_per_task), worker);
  });
}

}  // namespace pozzolan
