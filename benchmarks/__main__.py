"""Run every benchmark, each in its own process. Exits 1 if any target is missed."""

import subprocess
import sys

from benchmarks.harness import ROOT

BENCHMARK_NAMES = (
    "commands",
    "feedback",
    "large",
    "skore_peer",
    "intervals",
    "capstone",
    "capstone_settings",
    "marking",
    "flags",
    "mutation",
    "seeds",
    "diagnosis",
    "cases",
    "coverage",
    "type_i_error",
    "cross_validation",
    "drift",
    "differences",
    "groups",
    "recommendations",
    "subgroups",
    "subgroups_speed",
    "sample_size",
    "target_types",
)

has_failure = False
for name in BENCHMARK_NAMES:
    print(f"\n{name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as benchmark:
        for line in benchmark.stdout or ():
            print(line, end="", flush=True)
            has_failure |= "MISSED" in line
    has_failure |= benchmark.returncode != 0
sys.exit(has_failure)
