#include "bindings/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "engine/small_buffer.hpp"

namespace pozzolan {
namespace {

/// Below this many nanoseconds of work, the GIL is not worth giving up.
constexpr double kWorthReleasing = 20'000;
constexpr npy_intp kConvertedRows = 1024, kWorthAligning = 1 << 16;

/// An array as a Column, if it is one: native floats or doubles, evenly spaced, one for each of `size` rows.
std::optional<Column> as_column(PyArrayObject* array, npy_intp size) {
  const int type = PyArray_TYPE(array);
  const bool even = PyArray_IS_C_CONTIGUOUS(array) || PyArray_NDIM(array) == 1;
  if (!even || (type != NPY_DOUBLE && type != NPY_FLOAT) || !PyArray_ISBEHAVED_RO(array) ||
      PyArray_SIZE(array) != size)
    return {};
  const npy_intp stride =
      PyArray_IS_C_CONTIGUOUS(array) ? 1 : PyArray_STRIDE(array, 0) / PyArray_ITEMSIZE(array);
  if (stride == 0) return {};  // the program does not take it for a constant
  return Column{PyArray_DATA(array), stride, type == NPY_FLOAT};
}

/// Whether writing `output` could change a row of `input` that is yet to be read.
bool overtakes(const Column& output, const Column& input, npy_intp size) {
  if (output.data == input.data && output.stride == input.stride && output.single == input.single)
    return false;
  const auto extent = [size](const Column& column) {
    const std::intptr_t first = reinterpret_cast<std::intptr_t>(column.data), width = column.single ? 4 : 8;
    const std::intptr_t last = first + (size - 1) * column.stride * width;
    return std::pair(std::min(first, last), std::max(first, last) + width);
  };
  return extent(output).first < extent(input).second && extent(input).first < extent(output).second;
}

/// numpy's long arrays all start a little into a cache line, so each of their vectors would straddle two.
std::size_t rows_before_a_line(const Column& column) {
  return -reinterpret_cast<std::uintptr_t>(column.data) % 64 /
         (column.single ? sizeof(float) : sizeof(double));
}

/// Describes the arrays as the engine takes them where they lie. False if it cannot.
bool describe(const ArrayCall& call, npy_intp size, Column* inputs, Column* outputs) {
  for (std::size_t k = 0; k < call.inputs.size(); ++k) {
    const auto column = call.inputs[k].array ? as_column(call.inputs[k].array, size) : inputs[k];
    if (!column) return false;
    inputs[k] = *column;
  }
  for (PyArrayObject* array : call.outputs) {
    const std::optional<Column> output = as_column(array, size);
    const auto is_overtaken = [&](const Column& input) { return overtakes(*output, input, size); };
    if (!output || output->stride != 1 || std::any_of(inputs, inputs + call.inputs.size(), is_overtaken))
      return false;
    *outputs++ = *output;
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

/// Counts the call for each tape that it may run.
void warm_all(const ArrayCall& call, double rows) {
  const Program& program = call.program;
  warm(program.body, rows);
  if (program.screened) warm(*program.screened, rows);
  if (PyArray_TYPE(call.outputs[0]) == NPY_FLOAT) warm_for(Storage::floats, program.quickest(), rows);
}

void run(const RowSplit& split, double nanoseconds, auto task) {
  std::optional<WithoutGil> release;
  if (nanoseconds > kWorthReleasing) release.emplace();
  split.run(std::ref(task));
}

}  // namespace

py::object evaluate_arrays(const ArrayCall& call) {
  const npy_intp size = PyArray_SIZE(call.outputs[0]);
  if (size == 0) return py::none();
  warm_all(call, static_cast<double>(size));
  const std::size_t count = call.inputs.size();
  SmallBuffer<Column, 32> inputs(count), outputs(call.outputs.size());
  const auto reset = [&](Column* columns) {
    for (std::size_t k = 0; k < count; ++k)
      columns[k] = {&call.inputs[k].number, call.inputs[k].array ? 1 : 0};
  };
  reset(inputs.data());
  Evaluation evaluation(call.program, inputs.data(), size, call.tables, call.fill, call.explain);
  const bool in_place = describe(call, size, inputs.data(), outputs.data());
  const bool takes_floats = call.program.quickest().is_native(Storage::floats);
  const auto converted = std::count_if(&inputs[0], &inputs[count], [&](Column each) {
    return each.stride != 0 && !(in_place && each.stride == 1 && (!each.single || takes_floats));
  });
  const Tape& tape = call.program.body;
  const double nanoseconds = (tape.nanoseconds() + 0.15 * converted) * static_cast<double>(size);
  const ThreadOptions options = interruptible(call.threads);

  if (in_place) {
    const Column* const results = call.check_only ? nullptr : outputs.data();
    const std::size_t head = size < kWorthAligning ? 0 : rows_before_a_line(outputs[0]);
    tape.timer().plan(size, nanoseconds, [&](double expected) {
      run(RowSplit(size - head, 128, expected, options), nanoseconds,
          [&](std::size_t begin, std::size_t end, const Worker&) {
            if (begin == 0 && head > 0) evaluation.run(inputs.data(), results, 0, head);
            evaluation.run(inputs.data(), results, head + begin, head + end);
          });
    });
  } else {
    const RowSplit split(size, 128, nanoseconds, options);
    std::vector<Blocks> blocks;
    blocks.reserve(split.options.threads);
    blocks.emplace_back(call);
    while (std::ssize(blocks) < split.options.threads) blocks.push_back(blocks.front());
    run(split, nanoseconds, [&](std::size_t begin, std::size_t end, const Worker& worker) {
      SmallBuffer<Column, 32> from(count), to(call.outputs.size());
      double masked[kConvertedRows];
      blocks[worker.index].for_each(begin, end, [&](double** block, npy_intp first_row, npy_intp rows) {
        reset(from.data());
        for (std::size_t k = 0; k < call.outputs.size(); ++k) to[k] = {*block++};
        for (std::size_t k = 0; k < count; ++k) from[k] = call.inputs[k].array ? Column{*block++} : from[k];
        if (call.mask) {
          for (npy_intp i = 0; i < rows; ++i) masked[i] = (*block)[i] != 0 ? NAN : from[0][i];
          from[0] = {masked};
        }
        evaluation.run(from.data(), call.check_only ? nullptr : to.data(), 0, rows, first_row);
      });
    });
  }
  if (!call.explain || evaluation.outside() == 0) return py::none();
  return py::make_tuple(evaluation.outside(), evaluation.examples());
}

}  // namespace pozzolan
