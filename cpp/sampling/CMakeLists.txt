portable_sources(driver.cpp sampler.cpp simulation.cpp)
per_isa_sources(sobol.cpp uniforms.cpp)
