portable_sources(driver.cpp simulation.cpp)
per_isa_sources(uniforms.cpp)
