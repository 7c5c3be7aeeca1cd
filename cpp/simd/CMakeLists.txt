portable_sources(isa.cpp quantile_tables.cpp)
