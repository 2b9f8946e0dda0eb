"""The parts of error bounds that are fitted to oneDNN's kernels, and not derived.

Each stands here with its evidence. They only ever widen a bound: a more exact kernel passes too.
"""

from benchpy.ref.bounded import TINY, ULP

# Kernels evaluate transcendental functions by polynomials, and oneDNN states no accuracy for
# them. They get 32 ulps, which is still 1/128 of what a step down to f16 or tf32 costs.
APPROXIMATION = 32 * ULP

# exp is built as 2 * 2**(n - 1), so kernels flush its result to 0 one binade early.
FLUSHED_EXP = 2 * TINY

# The x86 table of logarithms includes the exponent's bias, 127 ln 2 = 88, and so errs by an ulp
# of 88 however small the result is.
LOG_TABLE = 64 * ULP

# Kernels that saturate to s32 in f32 stop at the largest f32 below 2**31.
S32_LIMIT_IN_F32 = 2**31 - 128

# An integer gemm rounds C after each block of K. The library's blocks are longer than this.
SHORTEST_GEMM_BLOCK = 32

# Winograd's F(4x4, 3x3) transforms have row sums up to 10, 1 and 19 on each of two axes. Its
# error follows the largest product in a tile, not the sum that it stands for.
WINOGRAD_WORST = (10 * 19) ** 2 / 36 * ULP
# With the drivers' own data those errors partly cancel. On oneDNN 2.6.3, with sums of 144 to
# 100,352 terms, no element used a fifth of the first of these, and no error's norm a fifth of the
# second, which is for the root mean square.
WINOGRAD_WORST_OF_RANDOM = WINOGRAD_WORST / 4
WINOGRAD_TYPICAL = 32 * ULP
