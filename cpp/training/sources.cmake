list(APPEND PORTABLE_SOURCES
     cpp/training/backpropagation.cpp
     cpp/training/gep.cpp
     cpp/training/levenberg_marquardt.cpp
     cpp/training/mep.cpp
     cpp/training/model_tree.cpp
     cpp/training/program.cpp
     cpp/training/regression.cpp
     cpp/training/scorer.cpp
     cpp/training/search.cpp)
list(APPEND PER_ISA_SOURCES cpp/training/kernels.cpp)
