#include "bindings/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "engine/small_buffer.hpp"

namespace pozzolan {
namespace {

/// Below this many nanoseconds of work, the GIL is not worth giving up.
constexpr double kWorthReleasing = 20'000;
constexpr npy_intp kConvertedRows = 1024;

bool is_plain(PyArrayObject* array, npy_intp size) {
  return PyArray_TYPE(array) == NPY_DOUBLE && PyArray_ISCARRAY_RO(array) && PyArray_SIZE(array) == size;
}

/// Whether the engine can work on the arrays where they lie.
bool is_direct(const ArrayCall& call, npy_intp size) {
  for (PyArrayObject* output : call.outputs) {
    if (!is_plain(output, size)) return false;
    for (const Input& input : call.inputs) {
      if (input.array == nullptr) continue;
      const std::ptrdiff_t apart = std::abs(PyArray_BYTES(input.array) - PyArray_BYTES(output));
      if (!is_plain(input.array, size) || (apart > 0 && apart < PyArray_NBYTES(output))) return false;
    }
  }
  return call.mask == nullptr;
}

/// numpy's iterator, set to hand over blocks of contiguous doubles. Each thread needs its own.
class Blocks {
 public:
  explicit Blocks(const ArrayCall& call) {
    std::vector<PyArrayObject*> arrays;
    std::vector<npy_uint32> flags;
    const auto add = [&](PyArrayObject* array, npy_uint32 access) {
      if (array == nullptr) return;
      arrays.push_back(array);
      flags.push_back(access | NPY_ITER_CONTIG | NPY_ITER_ALIGNED | NPY_ITER_NBO |
                      NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE);
    };
    for (PyArrayObject* output : call.outputs)
      add(output, call.check_only ? NPY_ITER_READONLY : NPY_ITER_WRITEONLY);
    for (const Input& input : call.inputs) add(input.array, NPY_ITER_READONLY);
    add(call.mask, NPY_ITER_READONLY);
    const py::dtype float64 = py::dtype::of<double>();
    std::vector dtypes(arrays.size(), reinterpret_cast<PyArray_Descr*>(float64.ptr()));
    own(NpyIter_AdvancedNew(static_cast<int>(arrays.size()), arrays.data(),
                            NPY_ITER_BUFFERED | NPY_ITER_EXTERNAL_LOOP | NPY_ITER_RANGED |
                                NPY_ITER_DELAY_BUFALLOC | NPY_ITER_COPY_IF_OVERLAP |
                                NPY_ITER_DONT_NEGATE_STRIDES,
                            NPY_KEEPORDER, NPY_UNSAFE_CASTING, flags.data(), dtypes.data(), -1, nullptr,
                            nullptr, kConvertedRows));
  }
  Blocks(const Blocks& other) { own(NpyIter_Copy(other.iterator_.get())); }

  /// Calls `visit(data, first_row, rows)` on each block from `begin` to `end`. It needs no GIL.
  void for_each(npy_intp begin, npy_intp end, auto visit) {
    NpyIter* const iterator = iterator_.get();
    char* error = nullptr;
    const bool ready = NpyIter_ResetToIterIndexRange(iterator, begin, end, &error) == NPY_SUCCEED;
    NpyIter_IterNextFunc* const next = ready ? NpyIter_GetIterNext(iterator, &error) : nullptr;
    if (next == nullptr) throw std::runtime_error(error);
    do {
      const npy_intp rows = *NpyIter_GetInnerLoopSizePtr(iterator);
      visit(reinterpret_cast<double**>(NpyIter_GetDataPtrArray(iterator)), begin, rows);
      begin += rows;
    } while (next(iterator));
  }

 private:
  void own(NpyIter* iterator) {
    if (iterator == nullptr) throw py::error_already_set();
    iterator_.reset(iterator);
  }

  struct Close {
    void operator()(NpyIter* iterator) const { NpyIter_Deallocate(iterator); }
  };
  std::unique_ptr<NpyIter, Close> iterator_;
};

void run(const RowSplit& split, double nanoseconds, auto task) {
  std::optional<py::gil_scoped_release> release;
  if (nanoseconds > kWorthReleasing) release.emplace();
  split.run(std::ref(task));
}

}  // namespace

py::object evaluate_arrays(const ArrayCall& call) {
  const npy_intp size = PyArray_SIZE(call.outputs[0]);
  if (size == 0) return py::none();
  warm(call.program.body, static_cast<double>(size));
  const std::size_t count = call.inputs.size();
  SmallBuffer<Column, 32> columns(count);
  for (std::size_t k = 0; k < count; ++k) {
    const Input& input = call.inputs[k];
    columns[k] = {input.array ? static_cast<const double*>(PyArray_DATA(input.array)) : &input.number,
                  !input.array};
  }
  Evaluation evaluation(call.program, columns.data(), call.tables, call.fill, call.explain);
  const bool direct = is_direct(call, size);
  const double nanoseconds =
      (call.program.body.nanoseconds() + (direct ? 0 : 0.3 * count)) * static_cast<double>(size);
  const RowSplit split(size, 128, nanoseconds, interruptible_crew(call.threads));

  if (direct) {
    SmallBuffer<double*, 32> outputs(call.outputs.size());
    std::ranges::transform(call.outputs, outputs.data(),
                           [](auto* array) { return static_cast<double*>(PyArray_DATA(array)); });
    run(split, nanoseconds, [&](std::size_t begin, std::size_t end, const Worker&) {
      evaluation.run(columns.data(), call.check_only ? nullptr : outputs.data(), begin, end);
    });
  } else {
    std::vector<Blocks> blocks;
    blocks.reserve(split.crew.threads);
    blocks.emplace_back(call);
    while (std::ssize(blocks) < split.crew.threads) blocks.push_back(blocks.front());
    run(split, nanoseconds, [&](std::size_t begin, std::size_t end, const Worker& worker) {
      SmallBuffer<Column, 32> block(count);
      double masked[kConvertedRows];
      blocks[worker.index].for_each(begin, end, [&](double** outputs, npy_intp first_row, npy_intp rows) {
        double** array = outputs + call.outputs.size();
        for (std::size_t k = 0; k < count; ++k)
          block[k] = columns[k].constant ? columns[k] : Column{*array++, false};
        if (call.mask) {
          for (npy_intp i = 0; i < rows; ++i)
            masked[i] = (*array)[i] != 0 ? NAN : block[0].data[block[0].constant ? 0 : i];
          block[0] = {masked, false};
        }
        evaluation.run(block.data(), call.check_only ? nullptr : outputs, 0, rows, first_row);
      });
    });
  }
  if (!call.explain || evaluation.outside() == 0) return py::none();
  return py::make_tuple(evaluation.outside(), evaluation.examples());
}

}  // namespace pozzolan
