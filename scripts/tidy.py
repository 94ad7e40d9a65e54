"""Runs clang-tidy on each file of the release build, unless it has passed as it is now."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
PASSED = Path.home() / ".cache/troupe-tidy"
FOR_CLANG = ["-Wno-unknown-warning-option", f"-include{ROOT}/scripts/tidy_prelude.hpp"]


@functools.cache
def own_headers(path: Path) -> frozenset[Path]:
    """The file, and all of the project's that it includes."""
    names = re.findall(r'#include [<"](.+\.h(?:pp)?)[>"]', path.read_text())
    folders = (ROOT, ROOT / "apps", path.parent, BUILD / "schema/generated")
    found = [folder / name for name in names for folder in folders if (folder / name).exists()]
    return frozenset([path]).union(*map(own_headers, found))


def tidy(entry: dict[str, str]) -> bool:
    source = Path(entry["file"])
    inputs = [ROOT / ".clang-tidy", *sorted(own_headers(source))]
    content = entry["command"].encode() + b"".join(path.read_bytes() for path in inputs)
    stamp = PASSED / hashlib.sha256(content).hexdigest()
    if stamp.exists():
        return True
    flags = [
        flag for flag in entry["command"].replace('\\"', '"').split()[1:] if flag != str(source)
    ]
    done = subprocess.run(
        ["clang-tidy-16", "--quiet", source, "--", *flags, *FOR_CLANG],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    # Of a file that is built for several instruction sets, the last and widest is checked.
    entries = {
        entry["file"]: entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if entry["file"].endswith(".cpp") and not entry["file"].startswith(str(BUILD))
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(tidy, entries.values()))) else 1


if __name__ == "__main__":
    sys.exit(main())
