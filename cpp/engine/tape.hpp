#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "engine/native.hpp"
#include "engine/row_timer.hpp"

namespace pozzolan {

/// The numbers in a Frame's columns and outputs. The arithmetic is always in doubles.
enum class Storage { doubles, floats };

/// A compiled formula, as formula/tape.py describes it. Threads may share it.
///
/// It runs as a kernel fused at build time if there is one, else as native code once it has been given that,
/// else in the interpreter. All three give the same bits.
class Tape {
 public:
  Tape(const std::vector<std::int32_t>& code, const std::vector<double>& constants, int columns, int scalars,
       int outputs, int slots, int cost, bool fuse);

  std::span<const Instruction> code() const { return code_; }
  int columns() const { return columns_; }
  int outputs() const { return outputs_; }
  bool is_fused() const { return fused_ >= 0; }
  bool is_native(Storage storage = Storage::doubles) const { return native(storage) != nullptr; }
  /// What a Frame's scalars must be, once the first `given_scalars()` are filled in.
  const std::vector<double>& scalars() const { return scalars_; }
  int given_scalars() const { return given_scalars_; }
  /// Overwrites the constants with the first of `values`, and returns the rest. A copy of a tape that is
  /// changed in this way still shares its native code.
  std::span<const double> set_constants(std::span<const double> values);
  /// A rough time for one row on the active instruction set.
  double nanoseconds() const;
  RowTimer& timer() const { return usage(active_isa).timer; }
  /// For a screened tape: whether the latest block of rows, of any call, gave reason to try it on the next.
  std::atomic<bool>& is_promising() const { return usage(active_isa).is_promising; }

  /// Counts a call on `rows` rows. True once for each instruction set, when native code would pay for itself.
  bool becomes_busy(double rows, Storage storage) const;
  /// Takes native code for `isa`, unless it has some.
  void adopt(std::unique_ptr<Native> native, Isa isa, Storage storage) const;

  /// See Kernel.
  bool run(const Frame& frame, std::size_t rows) const;
  /// The same for a Frame that points to floats. Only native code can do this, so ask is_native() first.
  bool run_on_floats(const Frame& frame, std::size_t rows) const;
  /// One row, with the same bits as it has among many. The tape must need no scalars given at run time.
  void run_row(const double* inputs, double* outputs, const double* const* tables = nullptr) const;
  /// run_row() as a C function and its data, which last as long as the tape. It must have one output.
  std::pair<RowKernel*, const void*> row_kernel() const;

 private:
  /// What copies of a tape have in common, for one instruction set and storage.
  struct Usage {
    std::atomic<std::uint64_t> calls{0}, rows{0};
    RowTimer timer;
    // Every thread reads these, so they keep out of the cache line that each call writes to.
    alignas(64) std::atomic<bool> busy{false};
    std::atomic<bool> is_promising{true};
    std::atomic<const Native*> native{nullptr};
    ~Usage() { delete native.load(); }
  };
  Usage& usage(Isa isa, Storage storage = Storage::doubles) const {
    return usages_[2 * static_cast<int>(isa) + static_cast<int>(storage)];
  }
  const Native* native(Storage storage) const { return usage(active_isa, storage).native; }
  Code kernel_code() const { return {code_.data(), code_.data() + code_.size(), columns_, outputs_, slots_}; }

  std::vector<Instruction> code_;
  std::vector<double> scalars_;
  int columns_, given_scalars_, outputs_, slots_, cost_, fused_ = -1;
  std::shared_ptr<Usage[]> usages_{new Usage[6]};
};

}  // namespace pozzolan
