portable_sources(factorisations.cpp farthest.cpp least_squares.cpp)
per_isa_sources(loops.cpp)
