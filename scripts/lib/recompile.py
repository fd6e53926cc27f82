"""Checks a build's C sources against other vendor headers.

usage: recompile.py BUILD_FOLDER INCLUDE_FOLDER...
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def fails(entry: dict[str, str], includes: list[str]) -> bool:
    compiler, *arguments = shlex.split(entry["command"])
    command = [compiler, *includes, *arguments, "-fsyntax-only", "-Werror"]
    return subprocess.run(command, cwd=entry["directory"], check=False).returncode != 0


def main(build: str, *folders: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    # System folders are searched in order, so these hide the build's own.
    includes = [word for folder in folders for word in ("-isystem", folder)]
    # The vendor's folders are system folders, so a source with none cannot see its headers.
    sources = [e for e in entries if e["file"].endswith(".c") and " -isystem " in e["command"]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = sum(pool.map(lambda entry: fails(entry, includes), sources))
    print(f"{len(sources) - failures} of {len(sources)} sources compile")
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
