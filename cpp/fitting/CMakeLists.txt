portable_sources(covariance.cpp factorisations.cpp farthest.cpp least_squares.cpp statistics.cpp)
per_isa_sources(loops.cpp sums.cpp)
