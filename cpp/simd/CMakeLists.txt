portable_sources(isa.cpp normal_quantiles.cpp)
