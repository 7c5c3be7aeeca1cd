portable_sources(evaluate.cpp native.cpp pool.cpp tape.cpp)
    per_isa_sources(calls.cpp fused.cpp interpreter.cpp rows.cpp)
