"""Made-up models in each tool's syntax, with what they should compute from columns a, b and c."""

import numpy as np

COLUMNS = ["a", "b", "c"]
RANGES = {"a": (-4, 4), "b": (-3, 5), "c": (0, 4), "strength": (10, 50)}

M5P = """=== Run information ===

Scheme:       weka.classifiers.trees.M5P -M 4.0

M5 pruned model tree:
(using smoothed linear models)

a <= -1.5 : LM1 (20/31.1%)
a >  -1.5 :
|   c <= 2 : LM2 (10/25%)
|   c >  2 : LM3 (12/41.4%)

LM num: 1
strength =
\t-0.5 * a
\t+ 2 * c
\t- 4.25

LM num: 2
strength =
\t1.5 * a
\t- 0.0125 * b
\t+ 3 * c
\t+ 7

LM num: 3
strength =
\t+ 35.75

Number of Rules : 3

=== Cross-validation ===
Root mean squared error                  5.9
"""

MLP = """Options: -H 2

Linear Node 0
    Inputs    Weights
    Threshold    -0.25
    Node 1    1.5
    Node 2    -2.0E-1
Sigmoid Node 1
    Inputs    Weights
    Threshold    0.5
    Attrib a    3.0
    Attrib b    -1.0
    Attrib c    0.25
Sigmoid Node 2
    Inputs    Weights
    Threshold    -1.0
    Attrib a    0.75
    Attrib b    2.0
    Attrib c    -4.0
Class
    Input
    Node 0
"""

GEP_PYTHON = """from math import *

def gepModel(d):

    G1C0 = -2.5E-01

    Standardize(d)

    y = 0.0

    y = gep3Rt((d[0]-d[2]))
    y = y - gepLog2((d[2]*d[2]+2.0),3.0)
    y = (y + gepMin3(d[0],d[1],G1C0)) / 2.0

    y = Reverse_Standardization(y)

    return y

def gep3Rt(x):
    if (x < 0.0):
        return -pow(-x,(1.0/3.0))
    else:
        return pow(x,(1.0/3.0))

def gepMin3(x, y, z):
    varTemp = x
    if (varTemp > y):
        varTemp = y
    if (varTemp > z):
        varTemp = z
    return varTemp

def gepLog2(x, y):
    if (y == 0.0):
        return 0.0
    else:
        return log(x)/log(y)

def Standardize(input):
    AVERAGE_0 = 1.0
    STDEV_0 = 2.0
    input[0] = (input[0] - AVERAGE_0) / STDEV_0

def Reverse_Standardization(modelOutput):
    modelOutput = (modelOutput - 0.5) / 4.0
    TARGET_AVERAGE = 30.0
    TARGET_STDEV = 8.0
    return modelOutput * TARGET_STDEV + TARGET_AVERAGE
"""

GEP_C = """#include <math.h>

double gepModel(double d[]);
double gepGT2C(double x, double y);

double gepModel(double d[])
{
    const double G1C0 = 1.5; /* a constant */
    const int a = 0;
    const int b = 1;
    const int c = 2;

    double dblTemp = 0.0;

    dblTemp = gepGT2C(d[b],d[a]);
    dblTemp /= (pow(d[c],2.0)+G1C0);

    return dblTemp;
}

double gepGT2C(double x, double y)
{
    if (x > y)
        return (x+y);
    else
        return (x-y);
}
"""

GEP_MATLAB = """% A comment
function result = gepModel(d)

G1C0 = 3.0;

d = MinMaxNormalize(d);

y = 0.0;

y = ((d(1)^2)-reallog((d(3)+G1C0)));
y = y * gepAND1(d(1),d(2));

result = y;

function result = MinMaxNormalize(inputData)
NEW_MIN = -1.0;
NEW_MAX = 1.0;
MIN_3 = 0.0;
MAX_3 = 4.0;
inputData(3) = (inputData(3) - MIN_3) / (MAX_3 - MIN_3) * (NEW_MAX - NEW_MIN) + NEW_MIN;
result = inputData;

function result = gepAND1(x, y)
if ((x < 0.0) && (y < 0.0)),
    result = 2.0;
elseif (x ~= 1.0),
    result = 1.0;
else
    result = 0.0;
end
"""

MEPX = """#include <math.h>

void mepx(double *x /*inputs*/, double *outputs)
{
  double prg[9];
  prg[0] = x[0];
  prg[1] = x[1];
  prg[2] = x[2];
  prg[3] = 0; // num. inputs
  prg[4] = fmod(prg[0], prg[1]); // fmod
  prg[5] = prg[0] < 0 != prg[1] < 0 ? prg[2] : prg[0]; // if_a_xor_b_cd
  prg[6] = pow(10, prg[5]);
  prg[7] = prg[0] < 0 || prg[1] < 0 ? prg[6] : prg[1]; // if_a_or_b_cd
  prg[8] = 1/prg[7];
  outputs[0] = prg[7];
}

int main(void)
{
  double x[3];
  x[0] = 540.000000;
}
"""

PYSR = """Complexity,Loss,Equation
1,90.0,"x0"
3,10.0,"x0 + -1.5"
9,2.8,"(cond(x0, cube(x1)) + -1.5f-1) * (relu(x2) ^ 2)"
15,2.0,"square(x2)"
"""

GPLEARN = "add(div(X0, X1), mul(log(X1), sub(sqrt(X0), inv(X2))))\n"
OPERON = "((-0.500000000000) + ((2.000000000000 * X1) / (sqrt(1 + ((-0.250000000000) * X3) ^ 2))))\n"


def _m5p(a, b, c):
    return np.where(
        a <= -1.5, -0.5 * a + 2 * c - 4.25, np.where(c <= 2, 1.5 * a - 0.0125 * b + 3 * c + 7, 35.75)
    )


def network(a, b, c):
    first, second = 0.5 + 3 * a - b + 0.25 * c, -1 + 0.75 * a + 2 * b - 4 * c
    return -0.25 + 1.5 / (1 + np.exp(-first)) - 0.2 / (1 + np.exp(-second))


def _gep_python(a, b, c):
    a = (a - 1) / 2
    y = (np.cbrt(a - c) - np.log(c * c + 2) / np.log(3) + np.minimum(np.minimum(a, b), -0.25)) / 2
    return (y - 0.5) / 4 * 8 + 30


def _gep_matlab(a, b, c):
    return (a**2 - np.log(c / 2 + 2)) * np.where((a < 0) & (b < 0), 2, a != 1)


def _mepx(a, b, c):
    return np.where((a < 0) | (b < 0), 10 ** np.where((a < 0) != (b < 0), c, a), b)


@np.vectorize
def _gplearn(a, b, c):
    log = np.log(abs(b)) if abs(b) > 0.001 else 0.0
    return (a / b if abs(b) > 0.001 else 1.0) + log * (abs(a) ** 0.5 - (1 / c if abs(c) > 0.001 else 0.0))


#: Each sample's text and truth.
SAMPLES = {
    "m5p": (M5P, _m5p),
    "mlp": (MLP, lambda a, b, c: network(a / 4, (b - 1) / 4, (c - 2) / 2) * 20 + 30),
    "gep_python": (GEP_PYTHON, _gep_python),
    "gep_c": (GEP_C, lambda a, b, c: np.where(b > a, b + a, b - a) / (c**2 + 1.5)),
    "gep_matlab": (GEP_MATLAB, _gep_matlab),
    "mepx": (MEPX, _mepx),
    "pysr": (PYSR, lambda a, b, c: (np.where(a > 0, b**3, 0) - 0.15) * c**2),
    "gplearn": (GPLEARN, _gplearn),
    "operon": (OPERON, lambda a, b, c: -0.5 + 2 * a / np.sqrt(1 + (c / 4) ** 2)),
}
#: Rows on and about every threshold and guard of the samples.
ROWS = np.stack(np.meshgrid([-3, -1.5, 0, 1, 2.5], [-2, 0, 0.0005, 1, 4], [0, 0.001, 2, 3.5]), -1).reshape(
    -1, 3
)


def options(name):
    return {"inputs": COLUMNS} | ({"ranges": RANGES} if name == "mlp" else {})
