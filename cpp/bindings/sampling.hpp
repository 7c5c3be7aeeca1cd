// What the bindings of the simulations share.
#pragma once

#include <utility>

#include "bindings/python.hpp"
#include "engine/rows.hpp"

namespace pozzolan {

/// A row tape's parameters, each a float or an array with a value a row, kept alive for the call.
class Parameters {
 public:
  Parameters(const Tape& tape, const py::list& values, std::size_t rows) : numbers_(values.size()) {
    if (std::cmp_not_equal(values.size(), tape.columns()))
      throw std::invalid_argument("Wrong number of parameters.");
    for (py::handle value : values) {
      if (PyFloat_Check(value.ptr())) {
        columns_.push_back({&(numbers_[columns_.size()] = PyFloat_AS_DOUBLE(value.ptr())), 0});
        continue;
      }
      const Doubles& array = arrays_.emplace_back(value.cast<Doubles>());
      if (std::cmp_not_equal(array.size(), rows))
        throw std::invalid_argument("A parameter has the wrong size.");
      columns_.push_back({array.data()});
    }
  }
  std::span<const Column> columns() const { return columns_; }

 private:
  std::vector<double> numbers_;
  std::vector<Doubles> arrays_;
  std::vector<Column> columns_;
};

/// Options for a job that Ctrl-C stops, and that tells `progress`, unless it is None, the rows done.
inline ThreadOptions reporting(int threads, const py::object& progress, std::function<double()> rows_done) {
  ThreadOptions options = interruptible(threads);
  if (progress.is_none()) return options;
  options.poll = [&progress, rows_done, check_signals = options.poll] {
    check_signals();
    const WithGil gil;
    call_python(progress, rows_done());
  };
  return options;
}

}  // namespace pozzolan
