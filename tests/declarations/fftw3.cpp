#include "alike.hpp"

namespace ours
{
#include "nufft/fftw.h"

/* fftw3.h has these names as macros. */
enum { FORWARD = FFTW_FORWARD, DESTROY_INPUT = FFTW_DESTROY_INPUT, ESTIMATE = FFTW_ESTIMATE };
} // namespace ours

#include <fftw3.h>

SAME_VALUE(FORWARD, FFTW_FORWARD);
SAME_VALUE(DESTROY_INPUT, FFTW_DESTROY_INPUT);
SAME_VALUE(ESTIMATE, FFTW_ESTIMATE);

SAME_SIZE(fftw_axis, fftw_iodim64);
SAME_PLACE(fftw_axis, length, fftw_iodim64, n);
SAME_PLACE(fftw_axis, in_stride, fftw_iodim64, is);
SAME_PLACE(fftw_axis, out_stride, fftw_iodim64, os);

#define SAME_FUNCTION(member, name)                                                                \
    SAME_CALL(fftw::member, decltype(&fftw_##name));                                               \
    SAME_CALL(fftw::member, decltype(&fftwf_##name))
SAME_FUNCTION(plan, plan_guru64_dft);
SAME_FUNCTION(execute, execute_dft);
SAME_FUNCTION(destroy_plan, destroy_plan);
SAME_FUNCTION(describe_plan, sprint_plan);
