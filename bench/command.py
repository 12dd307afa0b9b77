"""Time ``swiftmargin train`` from start to exit, against ``liblinear-train``.

Every program reads the same text from a warm page cache, trains, and writes its model. LIBLINEAR
runs with its defaults, whose tolerance is looser than swiftmargin's; ``-s 1`` is its problem.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from sklearn.datasets import dump_svmlight_file, make_classification

from bench.reading import ensure_svmlight_file
from bench.tables import print_header, print_row
from bench.timing import time_alternately
from bench.workloads import TEXT_SETS, Source

PEER = "liblinear-train"
IMPORTS = "import numpy, scipy.sparse"
TRAIN = [sys.executable, "-m", "swiftmargin", "train"]


def time_commands(commands: dict[str, list[str]], data: Path, repeats: int) -> dict[str, float]:
    def warm_page_cache() -> None:
        with data.open("rb") as file:
            while file.read(2**22):
                pass

    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    timings = time_alternately(
        {name: partial(run, command) for name, command in commands.items()},
        repeats=repeats,
        setup=dict.fromkeys(commands, warm_page_cache),
    )
    for name, timing in timings.items():
        if timing.result.stderr:  # Such as a fit that missed its tolerance.
            raise SystemExit(f"{name} wrote to stderr: {timing.result.stderr.decode()}")
    return {name: timing.seconds for name, timing in timings.items()}


def time_large_file(data: Path, output_directory: Path) -> None:
    files = [str(data), str(output_directory / "model")]
    commands = {
        "swiftmargin train": [*TRAIN, *files],
        "swiftmargin train -s 1": [*TRAIN, "-s", "1", *files],
    }
    if shutil.which(PEER):
        commands[PEER] = [PEER, "-q", *files]
    seconds = time_commands(commands, data, repeats=5)
    print(f"{data.name}: {data.stat().st_size / 1e6:,.0f} MB of text")
    print_header("Command", "Seconds", f"Speed against {PEER}")
    for name, duration in seconds.items():
        ratio = f"{seconds[PEER] / duration:.1f}x" if PEER in seconds else "not installed"
        print_row(name, f"{duration:.3g}", ratio)


def time_startup(source: Source, output_directory: Path) -> None:
    if source.data is None:
        data = output_directory / "heart_scale-generated"
        rows = make_classification(270, 13, random_state=0)
        dump_svmlight_file(*rows, str(data), zero_based=False)
    else:
        data = source.data / "svmlight" / "heart_scale"
    commands = {
        f"swiftmargin train {data.name}": [*TRAIN, str(data), str(output_directory / "model")],
        IMPORTS: [sys.executable, "-c", IMPORTS],
    }
    seconds = time_commands(commands, data, repeats=9)
    print_header("Command", "Seconds", "Time over the imports")
    for name, duration in seconds.items():
        print_row(name, f"{duration:.3g}", f"{duration / seconds[IMPORTS]:.2f}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--set", choices=TEXT_SETS, default="tripadvisor")
    arguments = parser.parse_args()
    source = Source.from_arguments(arguments)
    with tempfile.TemporaryDirectory() as output_directory:
        time_startup(source, Path(output_directory))
        time_large_file(ensure_svmlight_file(source, arguments.set), Path(output_directory))


if __name__ == "__main__":
    main()
