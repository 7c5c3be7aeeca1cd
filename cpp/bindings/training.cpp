// The trainers. learning/training checks the data and every setting before it calls them.
#include <stdexcept>
#include <string>
#include <tuple>

#include "bindings/python.hpp"
#include "training/evolution.hpp"
#include "training/model_tree.hpp"
#include "training/network.hpp"

namespace pozzolan::training {
namespace {

/// Reads `settings[name]` as whatever type it is assigned to.
struct Setting {
  py::object value;

  template <class T>
  operator T() const {
    return value.cast<T>();
  }
};

/// What every trainer is given: the inputs, one a row of `x`, the target, and a dict of settings.
struct Job {
  Job(const Doubles& x, const Doubles& y, py::dict chosen)
      : data{{x.data(), static_cast<std::size_t>(x.size())}, {y.data(), static_cast<std::size_t>(y.size())}},
        settings(std::move(chosen)),
        run(interruptible((*this)["threads"]), (*this)["seconds"],
            [report = settings["report"].ptr()](double share) {
              const WithGil gil;
              call_python(report, share);
            }) {
    if (x.ndim() != 2 || x.size() == 0 || x.shape(1) != y.size())
      throw std::invalid_argument("x must have a row for each input, and a column for each value of y.");
  }

  Setting operator[](const char* name) const { return {settings[name]}; }

  /// Calls `trainer(data, arguments..., run)` without the GIL.
  template <class... Arguments>
  auto train(auto trainer, const Arguments&... arguments) {
    const WithoutGil released;
    return trainer(data, arguments..., run);
  }

  Dataset data;
  py::dict settings;
  Run run;
};

EvolutionSettings evolution_settings(const Job& job) {
  EvolutionSettings settings{
      {},
      job["population"],
      job["generations"],
      job["restarts"],
      job["tournament"],
      job["constants"],
      job["mutation"],
      job["crossover"],
      job["seed"],
      job["refine"],
      {{{}, job["directions"], job["positive"], job["may_be_floored"]}, job["max_nodes"], job["penalty"]},
      job["weights"]};
  for (const py::handle name : job.settings["functions"])
    settings.functions.push_back(static_cast<Symbol>(
        std::ranges::find(kSymbolNames, name.cast<std::string>()) - kSymbolNames.begin()));
  for (const auto& [low, high] : job.settings["ranges"].cast<std::vector<std::pair<double, double>>>())
    settings.limits.shape.ranges.push_back({low, high});
  return settings;
}

py::list steps_of(const Program& program) {
  py::list steps;
  for (const auto& [symbol, a, b] : program.steps)
    steps.append(py::make_tuple(kSymbolNames[static_cast<std::size_t>(symbol)], a, b));
  return steps;
}

py::list terms_of(const Program& program) {
  py::list terms;
  for (const Term& term : program.terms) terms.append(term.step);
  return terms;
}

std::vector<Program> gep(Job& job) {
  const std::size_t genes = job["genes"], head = job["head"];
  const double transposition = job["transposition"];
  return job.train(evolve_gep, evolution_settings(job), genes, head, transposition);
}

std::vector<Program> mep(Job& job) {
  const std::size_t subpopulations = job["subpopulations"], code_length = job["code_length"];
  return job.train(evolve_mep, evolution_settings(job), subpopulations, code_length);
}

std::vector<TreeNode> model_tree(Job& job) {
  return job.train(grow_model_tree, TreeSettings{job["min_rows"], job["pruned"], job["smoothed"]});
}

Weights network(Job& job) {
  const NetworkSettings settings{job["hidden"],     job["epochs"],        job["seed"],    job["restarts"],
                                 job["directions"], job["learning_rate"], job["momentum"]};
  return job.train(
      job.settings["optimizer"].cast<std::string>() == "lm" ? levenberg_marquardt : backpropagate, settings);
}

}  // namespace

void register_in(py::module_& core) {
  py::module_ module = core.def_submodule("training");
  py::class_<Program>(module, "Program")
      .def_property_readonly("steps", steps_of)
      .def_readonly("constants", &Program::constants)
      .def_property_readonly("terms", terms_of)
      .def_readonly("needs_floor", &Program::needs_floor)
      .def_readonly("is_preferred", &Program::is_preferred)
      .def_readonly("cost", &Program::cost);
  py::class_<TreeNode>(module, "TreeNode")
      .def_readonly("input", &TreeNode::input)
      .def_readonly("threshold", &TreeNode::threshold)
      .def_readonly("low", &TreeNode::low)
      .def_readonly("model", &TreeNode::model);
  const auto define = [&](const char* name, auto trainer) {
    module.def(name, [trainer](const Doubles& x, const Doubles& y, const py::dict& settings) {
      Job job(x, y, settings);
      return trainer(job);
    });
  };
  define("gep", gep), define("mep", mep), define("model_tree", model_tree), define("network", network);
  py::dict arities;
  for (std::size_t code = 0; code < kSymbolNames.size(); ++code)
    if (const std::size_t count = arity(static_cast<Symbol>(code)))
      arities[py::cast(kSymbolNames[code])] = count;
  module.attr("ARITIES") = arities;
  module.attr("LEAST_SCATTER") = Limits::kLeastScatter;
  module.def("noise", Limits::noise);
}

}  // namespace pozzolan::training
