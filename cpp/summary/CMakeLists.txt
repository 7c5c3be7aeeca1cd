portable_sources(ranking.cpp summary.cpp tally.cpp)
per_isa_sources(loops.cpp)
