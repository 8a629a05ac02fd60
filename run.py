"""Sets asktell up in .venv, then runs the demo or the tests. It needs only Python 3.15 or newer.

python3 run.py demo
python3 run.py test [pytest's options]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {  # what to install, and what to run
    "demo": (".", ["examples/demo.py"]),
    "test": (".[test]", ["-m", "pytest", "--numprocesses=3", "--dist=worksteal"]),
}


def install(task: str, requirement: str) -> None:
    stamp, wanted = ENVIRONMENT / f"installed-for-{task}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing asktell into {ENVIRONMENT}", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement], cwd=ROOT, check=True
    )
    stamp.write_bytes(wanted)


def main() -> int:
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"asktell needs Python 3.15 or newer, and this is {sys.version.split()[0]}")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirement, command = TASKS[sys.argv[1]]
    install(sys.argv[1], requirement)
    return subprocess.call([PYTHON, *command, *sys.argv[2:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
