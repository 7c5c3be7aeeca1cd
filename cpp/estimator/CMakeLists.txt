portable_sources(
  estimator.cpp
  evaluator.cpp
  figure.cpp
  first_pass.cpp
  hermite.cpp
  importance.cpp
  line_sampling.cpp
  mixture.cpp
  probes.cpp
  quantiles.cpp
  round.cpp
  sample.cpp
  search.cpp
  splitting.cpp
  thin_regions.cpp
  valleys.cpp)
per_isa_sources(first_pass_loops.cpp line_loops.cpp probe_loops.cpp sample_loops.cpp)
