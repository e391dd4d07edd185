"""Floats, as MPFR 4.2 rounds them. It needs a C compiler, which takes its flags from `CFLAGS`."""

import ctypes
import os
import subprocess
import tempfile
from ctypes import c_long, c_size_t, c_uint64
from functools import cache
from pathlib import Path

import numpy as np

from cases import Codes, Format, Line

UNARY, BINARY, PREDICATE = range(3)


def table(kind: int, text: str) -> dict[str, tuple[int, list[str]]]:
    return {op: (kind, names.split(",")) for op, names in (entry.split("=") for entry in text.split())}


# For each operation, its kind and the function that gives each result.
FUNCTIONS = (
    table(UNARY, "Cast=set FromInt=set ToInt=rint Recip=recip Sqrt=sqrt Rsqrt=rsqrt Cbrt=cbrt")
    | table(UNARY, "Ln=log Log2=log2 Log10=log10 Ln1p=log1p Exp=exp Exp2=exp2 Exp10=exp10 ExpM1=expm1")
    | table(UNARY, "Sin=sin Cos=cos SinCos=sin,cos SinPi=sinpi CosPi=cospi SinCosPi=sinpi,cospi")
    | table(UNARY, "Asin=asin AsinPi=asinpi Acos=acos AcosPi=acospi Atan=atan AtanPi=atanpi")
    | table(BINARY, "Add=add Sub=sub Mul=mul Div=div Hypot=hypot Atan2=atan2 Powf=pow Powr=powr Powi=pow")
    | table(PREDICATE, "Gt=greater_p Ge=greaterequal_p Lt=less_p Le=lessequal_p Eq=equal_p")
)


@cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        path, flags = f"{folder}/oracle.so", os.environ.get("CFLAGS", "").split()
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", path, *flags, "-lmpfr"], check=True)
        loaded = ctypes.CDLL(path)
    loaded.rate.restype, loaded.mpfr_get_version.restype = ctypes.c_double, ctypes.c_char_p
    return loaded


def version() -> str:
    return f"MPFR {library().mpfr_get_version().decode()}"


def function(name: str) -> object:
    return library()[name if name in ("recip", "rsqrt", "powr") else f"mpfr_{name}"]


def structs(*formats: Format) -> object:
    return (ctypes.c_int * (4 * len(formats)))(*(field for format in formats for field in format.fields()))


def results(line: Line) -> Codes:
    """For each mode, for each case, each result. A mode is one of `nzud`, in upper case if it flushes."""
    (kind, names), (a, b) = FUNCTIONS[line.op], line.operands()
    out = np.empty((len(line.modes), len(names), len(a)), dtype=np.uint64)
    for mode, rows in zip(line.modes, out):
        for name, row in zip(names, rows):
            controls = "nzud".index(mode.lower()), mode.isupper()
            arrays = c_size_t(len(a)), a.ctypes, b.ctypes, row.ctypes
            library().apply(function(name), kind, structs(*line.formats()), *controls, *arrays)
    return out.transpose(0, 2, 1).ravel()


def floor_scaled(name: str, format: Format, code: int, scale: int) -> tuple[int, bool]:
    """The floor of a function times `2**scale`, held to ±2**300, and whether that is exact."""
    text = ctypes.create_string_buffer(100)
    is_exact = library().floor_scaled(function(name), structs(format), c_uint64(code), c_long(scale), text)
    return int(text.value), bool(is_exact)
