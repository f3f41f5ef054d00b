"""Twenty bisections of a failure that comes seven times in ten: python -m benchmarks.flaky"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.index import Index

BISECTIONS = 20
SOUND = "def read():\n    pass\n"
FLAKY = (
    "import random\ndef read():\n    if random.random() < 0.7:\n        raise OSError('the buffer was freed in use')\n"
)
RIGHT = [("flips", "1.1.0", "1.2.0"), ("flips", "1.5.0", "1.6.0")]


def main(folder: Path) -> int:
    (folder / "bug.py").write_text("import gadget\ngadget.read()\n")
    variables = os.environ | {"REPROBISECT_HOME": str(folder / "home"), "REPROBISECT_CACHE": str(folder / "cache")}
    right = 0
    with Index() as index:
        for minor in range(8):
            index.add("gadget", f"1.{minor}.0", {"gadget/__init__.py": FLAKY if 2 <= minor <= 5 else SOUND})
        options = ["--package", "gadget==1.4.0", "--index", index.url, "--repo", "none", "--json"]
        for _ in range(BISECTIONS):
            command = [sys.executable, "-m", "reprobisect", "bisect", "bug.py", *options]
            done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
            edges = [json.loads(done.stdout)["bisect"][side] for side in ("introduced", "fixed")]
            right += [(edge["outcome"], edge["before"], edge["after"]) for edge in edges] == RIGHT
    print(f"{right} of {BISECTIONS} bisections have both boundaries right")
    return 0 if right == BISECTIONS else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
