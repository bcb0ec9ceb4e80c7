"""Sets the estimates of `status` beside what each node then takes: `python estimates.py SPINODAL`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main(program: str, folder: Path) -> None:
    study = shutil.copy(Path(__file__).with_suffix(".yaml"), folder)
    shared = ["--jobs", "1", "--cache", str(folder / "cache")]

    def status(*nodes: str) -> dict[str, Any]:
        return dict(json.loads(subprocess.check_output([program, "status", study, *nodes, "--json", *shared])))

    # Time and disk are foretold from an empty cache, when no input's size is known.
    cold = status()["nodes"]
    names = [line.split(":")[0].strip() for line in Path(study).read_text().splitlines() if line.startswith("  ")]
    print("| Node | Seconds | Ratio | Memory, MB | Ratio | Disk, MB | Ratio |\n|" + "---|" * 7)
    for name in names:
        foretold, before = status(name)["memory"], size(folder / "cache")
        run = subprocess.Popen(
            [program, "run", study, name, *shared], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, ending, used = os.wait4(run.pid, 0)
        if ending != 0:
            sys.exit(f"`{name}` failed")
        seconds, memory, disk = used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss, size(folder / "cache") - before
        print(
            f"| {name} | {seconds:.2f} | {cold[name]['seconds'] / seconds:.2f} | {memory / 1e6:.0f} "
            f"| {foretold / memory:.2f} | {disk / 1e6:.2f} | {cold[name]['bytes'] / disk:.2f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
