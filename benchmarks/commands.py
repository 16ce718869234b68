"""Wall time of the commands, each in a new process and with its imports."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

COMMANDS = {
    "help": "--help",
    "demo": "demo",
    "fit": "fit arem --window 10 --step 5 --ignore time",
    "report": "fit arem --window 10 --step 5 --ignore time --out m.keras --report m.html --force",
    "predict": "predict incnn-arem arem",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds arem/")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    program = Path(sys.executable).with_name("keras-incnn")
    print("| Command | Seconds, median (range) |\n| --- | --- |")
    with TemporaryDirectory() as folder:
        Path(folder, "arem").symlink_to(options.data.resolve() / "arem")
        for line in map(COMMANDS.get, options.commands):
            seconds = []
            for _ in range(options.repeats):
                start = time.perf_counter()
                subprocess.run([program, *line.split()], cwd=folder, capture_output=True, check=True)
                seconds.append(time.perf_counter() - start)
            print(f"| `{line}` | {median(seconds):.2f} ({min(seconds):.2f}–{max(seconds):.2f}) |", flush=True)


if __name__ == "__main__":
    main()
