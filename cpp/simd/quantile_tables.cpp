// The tables of quantiles.hpp, shared by all instruction sets.
namespace pozzolan {

#include "normal_quantiles.inc"

}  // namespace pozzolan
