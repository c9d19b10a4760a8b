"""The plain C, built without Python: every tier on two architectures, and the threaded code."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / "bloomx"
SOURCES = PACKAGE / "_engine/src"
TIERS = list((SOURCES / "tiers").glob("*.c"))
TABLES = list(PACKAGE.glob("_filters/*/*.c"))
OTHER, OTHER_TIER = ("x86_64", "avx2") if platform.machine() == "aarch64" else ("aarch64", "neon")


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("BLOOMX_REQUIRE_TOOLS") else pytest.skip)(f"no {program}")
    return program


def compile_in(folder, compiler, *arguments):
    strict = ["-O2", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off", "-pthread"]
    subprocess.run([need(compiler), *strict, f"-I{PACKAGE}", *arguments], cwd=folder, check=True)


def build_and_run(folder, compiler, arguments, runner=()):
    compile_in(folder, compiler, *arguments, "-o", "program")
    done = subprocess.run([*runner, folder / "program"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(line.split() for line in done.stdout.splitlines())


def digests_by_tier(folder, compiler, *flags, runner=()):
    compile_in(folder, compiler, "-c", *TIERS)
    tiers = list(folder.glob("*.o"))
    kernels = build_and_run(folder, compiler, [*flags, HERE / "tiers.c", *tiers], runner)
    tables = build_and_run(folder, compiler, [*flags, HERE / "tables.c", *TABLES, *tiers], runner)
    return {tier: (kernels[tier], tables[tier]) for tier in kernels}


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    return digests_by_tier(tmp_path_factory.mktemp("native"), "cc")


def test_every_tier_equals_the_scalar_tier(digests):
    assert set(digests.values()) == {digests["scalar"]}


def test_clang_gives_the_same_results(digests, tmp_path):
    assert digests_by_tier(tmp_path, "clang") == digests


def test_the_other_architecture_gives_the_same_results(digests, tmp_path):
    emulator = [need(f"qemu-{OTHER}"), "-cpu", "max"]
    emulated = digests_by_tier(tmp_path, f"{OTHER}-linux-gnu-gcc", "-static", runner=emulator)
    assert emulated["scalar"] == emulated[OTHER_TIER] == digests["scalar"]


def test_threads_under_thread_sanitizer(tmp_path):
    sources = [HERE / "threads.c", SOURCES / "team.c", SOURCES / "gate.c"]
    # Older sanitizer runtimes cannot place their memory under wide address randomisation.
    fixed_addresses = [need("setarch"), platform.machine(), "-R"]
    printed = build_and_run(tmp_path, "gcc", ["-fsanitize=thread", *sources], fixed_addresses)
    assert printed == {"0": "faults"}
