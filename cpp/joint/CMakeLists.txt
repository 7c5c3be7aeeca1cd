portable_sources(rows.cpp)
per_isa_sources(row_uniforms.cpp)
