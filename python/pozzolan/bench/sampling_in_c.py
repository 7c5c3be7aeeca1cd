"""Monte Carlo as an expert would write it in C, with OpenMP and glibc's vector functions.

The draws are xoshiro256+ in many lanes, made normal by Box and Muller's method. No result is sorted. One case stores
only the results near its quantiles, which a first sample brackets, as in Floyd and Rivest's selection.
"""

import ctypes
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..datatypes import Array
from .array_peers import c_equation
from .c_compiler import compile_c, pointer
from .equations import Equation

_SELECTION = """
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <omp.h>

/* The values of `count` rising ranks. A histogram finds each one's bin, and the search goes on in that bin. */
static void select_ranks(const double* values, long n, const long* ranks, int count, double* found) {
  if (n <= 16) {
    for (long i = 0; i < n; ++i) {
      long under = 0;
      for (long j = 0; j < n; ++j) under += values[j] < values[i] || (values[j] == values[i] && j < i);
      for (int k = 0; k < count; ++k) found[k] = under == ranks[k] ? values[i] : found[k];
    }
    return;
  }
  double low = values[0], high = values[0];
  for (long i = 0; i < n; ++i) low = fmin(low, values[i]), high = fmax(high, values[i]);
  if (low == high) {
    for (int k = 0; k < count; ++k) found[k] = low;
    return;
  }
  unsigned char* const restrict keys = malloc(n);
  const double per_unit = 255.5 / (high - low);
  for (long i = 0; i < n; ++i) keys[i] = (int)((values[i] - low) * per_unit);
  int sizes[256] = {0};
  for (long i = 0; i < n; ++i) ++sizes[keys[i]];
  for (long k = 0, bin = 0, before = 0; k < count; ++k) {
    while (before + sizes[bin] <= ranks[k]) before += sizes[bin++];
    double* const members = malloc(sizes[bin] * sizeof(double));
    const unsigned char* key = keys;
    for (int i = 0; i < sizes[bin]; ++i, ++key) {
      key = memchr(key, bin, keys + n - key);
      members[i] = values[key - keys];
    }
    select_ranks(members, sizes[bin], &(long){ranks[k] - before}, 1, found + k);
    free(members);
  }
  free(keys);
}
"""

_ONE_CASE = """
enum { LANES = 32, BLOCK = 256, FIRST = 32768 };
typedef struct { uint64_t s[4][LANES]; } Generator;

static Generator seeded(uint64_t seed) {
  Generator g;
  for (int k = 0; k < 4 * LANES; ++k) {  /* SplitMix64 */
    uint64_t z = (seed * 4 * LANES + k + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    g.s[k / LANES][k % LANES] = z ^ z >> 31;
  }
  return g;
}

static void draw_normals(Generator* restrict g, double* restrict scores) {
  int32_t first[BLOCK / 2], second[BLOCK / 2];
  for (int i = 0; i < BLOCK / 2; i += LANES) {
    #pragma omp simd
    for (int r = 0; r < LANES; ++r) {
      const uint64_t a = g->s[0][r], b = g->s[1][r], c = g->s[2][r] ^ a, d = g->s[3][r] ^ b;
      const uint64_t word = a + g->s[3][r];
      g->s[0][r] = a ^ d, g->s[1][r] = b ^ c, g->s[2][r] = c ^ b << 17, g->s[3][r] = d << 45 | d >> 19;
      first[i + r] = word >> 32, second[i + r] = word;
    }
  }
  #pragma omp simd
  for (int i = 0; i < BLOCK / 2; ++i) {
    const double square = -2 * log(first[i] * 0x1p-32 + (0.5 + 0x1p-33)), turn = (second[i] + 0.5) * 0x1p-31;
    const double cosine = cos(M_PI * turn);
    scores[i] = sqrt(square) * cosine;
    scores[BLOCK / 2 + i] = copysign(sqrt(square * (1 - cosine * cosine)), turn);
  }
}

static void draw_block(Generator* g, const double* means, const double* sds, double sigma, double* restrict out) {
  double z[INPUTS + 1][BLOCK] __attribute__((aligned(64)));
  for (int k = 0; k <= INPUTS; ++k) draw_normals(g, z[k]);
  #define X(k) means[k] + sds[k] * z[k][i]
  #pragma omp simd
  for (int i = 0; i < BLOCK; ++i) out[i] = equation(ARGUMENTS) * exp(sigma * z[INPUTS][i] - sigma * sigma / 2);
}

/* Gives the mean, the sd, three quantiles and a probability. `draws` is a multiple of BLOCK. */
void simulate(const double* means, const double* sds, double sigma, double below, const double* levels,
              long draws, long seed, double* figures) {
  const int threads = omp_get_max_threads();
  const long first = draws < 8 * FIRST ? (draws / 8 / BLOCK + 1) * BLOCK : FIRST;
  double *sample = malloc(first * sizeof(double)), *kept[threads], ends[6], sum = 0, squares = 0;
  long ranks[6], sizes[threads], under[3] = {0}, hits = 0;
  for (int k = 0; k < 6; ++k) {
    const double level = levels[k / 2], reach = 5 * sqrt(first * level * (1 - level));
    ranks[k] = fmin(fmax(first * level + (k % 2 ? reach : -reach), 0), first - 1);
  }
  #pragma omp parallel num_threads(threads) reduction(+ : sum, squares, hits, under)
  {
    const int me = omp_get_thread_num();
    Generator g = seeded(seed * threads + me);
    #pragma omp for
    for (long i = 0; i < first; i += BLOCK) draw_block(&g, means, sds, sigma, sample + i);
    #pragma omp single
    select_ranks(sample, first, ranks, 6, ends);
    const double a = ends[0], b = ends[1], c = ends[2], d = ends[3], e = ends[4], f = ends[5];
    double y[BLOCK] __attribute__((aligned(64))), *end = kept[me] = malloc(draws * sizeof(double));
    long under_a = 0, under_c = 0, under_e = 0;
    #pragma omp for schedule(dynamic, 64)
    for (long block = 0; block < draws / BLOCK; ++block) {
      draw_block(&g, means, sds, sigma, y);
      for (int start = 0; start < BLOCK; start += 64) {
        uint64_t near = 0;
        for (uint64_t i = 0; i < 64; ++i) {
          const double x = y[start + i];
          sum += x, squares += x * x, hits += x < below, under_a += x < a, under_c += x < c, under_e += x < e;
          near |= (uint64_t)(((a <= x) & (x <= b)) | ((c <= x) & (x <= d)) | ((e <= x) & (x <= f))) << i;
        }
        for (; near; near &= near - 1) *end++ = y[start + __builtin_ctzll(near)];
      }
    }
    under[0] = under_a, under[1] = under_c, under[2] = under_e, sizes[me] = end - kept[me];
  }
  #pragma omp parallel for schedule(dynamic)
  for (int turn = 0; turn < 3; ++turn) {
    const int k = (turn + 1) % 3;  /* the median keeps the most */
    double* const window = malloc((draws + 1) * sizeof(double));
    const double low = ends[2 * k], high = ends[2 * k + 1];
    long size = 0;
    for (int t = 0; t < threads; ++t)
      for (long i = 0; i < sizes[t]; ++i) size += (low <= (window[size] = kept[t][i])) & (kept[t][i] <= high);
    const long rank = fmin(fmax((long)(levels[k] * draws) - under[k], 0), size - 1);
    select_ranks(window, size, &rank, 1, figures + 2 + k);
    free(window);
  }
  for (int t = 0; t < threads; ++t) free(kept[t]);
  free(sample);
  figures[0] = sum / draws;
  figures[1] = sqrt(squares / draws - figures[0] * figures[0]);
  figures[5] = (double)hits / draws;
}
"""

_ROWS = """
/* Gives each row's mean, sd, three quantiles and probability. All rows share their draws. */
void score(const double* table, long rows, const double* restrict offsets, const double* restrict factors,
           double below, const long* ranks, double* figures) {
  #pragma omp parallel for
  for (long row = 0; row < rows; ++row) {
    double x[INPUTS], y[DRAWS] __attribute__((aligned(64))), sum = 0, squares = 0, *out = figures + 6 * row;
    long hits = 0;
    memcpy(x, table + row * INPUTS, sizeof x);
    #pragma omp simd
    for (int i = 0; i < DRAWS; ++i) y[i] = equation(ARGUMENTS) * factors[i];
    for (int i = 0; i < DRAWS; ++i) sum += y[i], squares += y[i] * y[i], hits += y[i] < below;
    out[0] = sum / DRAWS, out[1] = sqrt(squares / DRAWS - out[0] * out[0]), out[5] = (double)hits / DRAWS;
    select_ranks(y, DRAWS, ranks, 3, out + 2);
  }
}
"""


def _library(equation: Equation, arguments: Sequence[str], *parts: str) -> ctypes.CDLL:
    macros = f"#define INPUTS {len(arguments)}\n#define ARGUMENTS {', '.join(arguments)}"
    return compile_c("\n".join([c_equation(equation, len(arguments)), macros, _SELECTION, *parts]))


def one_case(
    equation: Equation,
    means: Sequence[float],
    sds: Sequence[float],
    cov: float,
    below: float,
    levels: Sequence[float],
) -> Callable[[int, int], Array]:
    """Return a function of the draws, a multiple of 256, and a seed. The inputs are normal."""
    simulate = _library(equation, [f"X({k})" for k in range(len(means))], _ONE_CASE).simulate
    centres, spreads, shares = np.array(means), np.array(sds), np.array(levels)
    numbers = ctypes.c_double(np.sqrt(np.log1p(cov**2))), ctypes.c_double(below)

    def run(draws: int, seed: int) -> Array:
        figures, counts = np.empty(6), map(ctypes.c_long, (draws, seed))
        simulate(pointer(centres), pointer(spreads), *numbers, pointer(shares), *counts, pointer(figures))
        return figures

    return run


def per_row(
    equation: Equation,
    table: Array,
    offsets: Mapping[int, Array],
    factors: Array,
    below: float,
    ranks: Sequence[int],
) -> Callable[[], Array]:
    """Each draw adds its `offsets` to those columns of a row, and multiplies the result by its factor."""
    arguments = [f"x[{k}]" for k in range(table.shape[1])]
    for place, k in enumerate(offsets):
        arguments[k] += f" + offsets[{place} * DRAWS + i]"
    score = _library(equation, arguments, f"#define DRAWS {len(factors)}", _ROWS).score
    shifts, places = np.array(list(offsets.values())), (ctypes.c_long * 3)(*ranks)

    def run() -> Array:
        figures, rows, limit = np.empty((len(table), 6)), ctypes.c_long(len(table)), ctypes.c_double(below)
        score(pointer(table), rows, pointer(shifts), pointer(factors), limit, places, pointer(figures))
        return figures.T

    return run
