// The table of normal_quantile(), shared by all instruction sets.
namespace pozzolan {

alignas(64) extern const double kNormalQuantiles[] = {
#include "normal_quantiles.inc"
};

}  // namespace pozzolan
