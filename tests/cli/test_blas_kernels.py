"""An OpenBLAS that does not know the CPU is never slow in silence."""

import subprocess
from pathlib import Path

import h5py
import pytest
from program import (
    ENVIRONMENT,
    PROGRAM,
    RANDHIE,
    head,
    lgm,
    preloading,
    result_bits,
    unsanitized,
)

# It leaves OpenBLAS as it starts on a CPU that is newer than itself.
UNKNOWN_CPU = """
#include <cstdlib>
#include <dlfcn.h>
#include <initializer_list>
[[gnu::constructor]] static void fall_back() {
  void* blas = dlopen("libopenblas.so.0", RTLD_NOW);
  setenv("OPENBLAS_CORETYPE", "Prescott", 1);
  for (const char* name : {"gotoblas_dynamic_quit", "gotoblas_dynamic_init"}) ((void (*)())dlsym(blas, name))();
  unsetenv("OPENBLAS_CORETYPE");
}
"""
TRAIN = "train --data head.csv --target mdvis --likelihood poisson --model gp --inducing 40 --max-iterations"


@pytest.fixture
def suited():
    """The kernels for this CPU's instruction sets."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" not in flags or "libopenblas" not in subprocess.check_output(["ldd", PROGRAM], text=True):
        pytest.skip("needs OpenBLAS and AVX2")
    head(RANDHIE / "train.csv", 500)
    return "SkylakeX" if "avx512vl" in flags else "Haswell"


def kernels_of(run):
    with h5py.File(run) as file:
        return file["provenance"].attrs["blas_kernels"].decode()


@unsanitized
def test_an_unknown_cpu_gets_fast_kernels_in_every_leg(suited):
    unknown = preloading(UNKNOWN_CPU)
    lgm(TRAIN, "6 --out whole.h5", env=ENVIRONMENT | {"OPENBLAS_CORETYPE": suited})
    legs = [
        lgm(TRAIN, "3 --out run.h5", env=unknown),
        lgm("resume run.h5 --max-iterations 6", env=unknown),
    ]
    assert not any("OpenBLAS" in leg.stderr for leg in legs)
    assert kernels_of("run.h5") == suited
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_slow_kernels_and_a_change_of_kernels_are_reported(suited):
    first = lgm(TRAIN, "3 --out run.h5", env=ENVIRONMENT | {"OPENBLAS_CORETYPE": "Prescott"})
    assert "its oldest kernels" in first.stderr and f"OPENBLAS_CORETYPE={suited}" in first.stderr
    second = lgm(
        "resume run.h5 --max-iterations 6",
        env=ENVIRONMENT | {"OPENBLAS_CORETYPE": suited},
    )
    assert f"goes on with {suited}" in second.stderr and "oldest" not in second.stderr
