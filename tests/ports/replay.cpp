// The core without Python, so that tests can run it on an emulated processor. See test_replay.py.
// Standard input and output are raw doubles; a list is its length and then its items.
#include <cstdio>
#include <stdexcept>

#include "sampling/simulation.hpp"

namespace {

using namespace pozzolan;

template <class Number = double>
Number read() {
  double number;
  if (std::fread(&number, sizeof number, 1, stdin) != 1) throw std::runtime_error("The input is cut short.");
  return static_cast<Number>(number);
}

template <class Number = double>
std::vector<Number> read_list() {
  std::vector<Number> numbers(read<std::size_t>());
  for (Number& number : numbers) number = read<Number>();
  return numbers;
}

Tape read_tape() {
  return {read_list<std::int32_t>(),
          read_list(),
          read<int>(),
          read<int>(),
          read<int>(),
          read<int>(),
          read<int>(),
          true};
}

std::vector<double> evaluate() {
  const Program program{read_tape(), std::nullopt, false};
  std::vector<std::vector<double>> inputs(program.body.columns());
  std::vector<Column> columns;
  for (auto& input : inputs) columns.push_back({(input = read_list()).data()});
  std::vector<double> results(inputs[0].size());
  const Column output(results.data());
  Evaluation(program, columns.data(), nullptr, 0, false).run(columns.data(), &output, 0, results.size());
  return results;
}

std::vector<double> simulate() {
  const Simulation simulation{read_tape(), std::nullopt, read_tape()};
  const Request request{{static_cast<Method>(read<int>()), read<std::uint64_t>(), read<std::uint64_t>()},
                        read_list()};
  const std::vector<double> numbers = read_list(), table = read_list();
  std::vector<Column> parameters;
  for (const double& number : numbers) parameters.push_back({&number, 0});
  const double* const tables = table.data();
  Run run(simulation, request, parameters, &tables);
  std::vector<double> results(run.fields());
  run.summarise(1, results.data(), nullptr, {3, {}});
  return results;
}

}  // namespace

int main() {
  use_isa(available_isas().front());
  std::fprintf(stderr, "%s\n", active_isa_name().c_str());
  const std::vector<double> results = read<bool>() ? simulate() : evaluate();
  return std::fwrite(results.data(), sizeof(double), results.size(), stdout) != results.size();
}
