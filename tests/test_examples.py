"""The examples run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, Study, long_only

TABLES = Path(os.environ.get("ASKTELL_TABLES", "tables"))
TABLE = "solvent,heat,yield\n" + "".join(
    f"{solvent},{heat}.5,{90 - abs(heat - 60) - 10 * rank}.25\n"
    for rank, solvent in enumerate(["DMSO", "NA", "water"])
    for heat in range(20, 100, 10)
)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, **options)


def optimize_table(path, *options):
    return python("examples/optimize_table.py", path, "--maximize", "yield", *options)


def test_the_demo():
    ended = python("examples/demo.py")
    assert "60/60" in ended.stderr
    assert float(re.search(r"Best measured: trial \d+, yield = ([\d.]+)", ended.stdout)[1]) > 60


@long_only
def test_the_textbook_runs(tmp_path):
    ended = python("examples/textbook.py", "--starts=2", f"--out={tmp_path}")
    timid, _, balanced, _, bold = map(float, re.findall(r"mean gap (\S+)", ended.stdout))
    assert balanced < 0.003 < min(timid, bold), ended.stdout
    assert float(re.search(r"EI on Hartmann-3: median best (\S+)", ended.stdout)[1]) >= 3.76
    assert {path.name for path in tmp_path.iterdir()} == {"trap.png", "hartmann.png"}


@long_only
def test_the_dask_example(server, api):
    ended = python("examples/dask_cluster.py", env=os.environ | {"ASKTELL_URL": server.url})
    assert "Recommended: trial" in ended.stdout, ended.stderr
    assert Study(api, "wing").states() == ["completed"] * 24


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_the_tasks_of_the_slurm_array_share_a_study(server, api):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"ASKTELL_URL": server.url, "PATH": path}
    tasks = [
        subprocess.Popen(["bash", "slurm_array.sh"], cwd=ROOT / "examples", env=environment) for _ in range(3)
    ]
    assert [task.wait(120) for task in tasks] == [0] * 3
    assert Study(api, "array").states() == ["completed"] * 48


def test_workers_find_the_best_row_of_a_spreadsheets_table_through_a_crash(tmp_path):
    saved = "Plate 7\n\n" + TABLE.replace(",", ";").replace(".", ",").replace("DMSO;60", "DMSO ;60") + ";;\n"
    (tmp_path / "table.csv").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    ended = optimize_table(tmp_path / "table.csv", "--budget=24")
    assert "yield 90.25 at {'solvent': 'DMSO', 'heat': 60.5}" in ended.stdout, ended.stderr


@pytest.mark.parametrize(
    ("row", "words"), [("water,hot,3", "'hot' for 'heat'"), ("dmso,1,3", "'dmso' beside 'DMSO'")]
)
def test_a_doubtful_cell_is_named(tmp_path, row, words):
    (tmp_path / "table.csv").write_text(TABLE + row)
    assert f"line 26 has {words}" in optimize_table(tmp_path / "table.csv").stderr


@pytest.mark.skipif(not TABLES.is_dir(), reason="ASKTELL_TABLES names no folder of measured tables")
@long_only
def test_real_reaction_yields():
    ended = optimize_table(TABLES / "direct_arylation.csv", "--seeds=2")
    assert float(re.search(r"Mean best yield in 2 of 2 studies: ([\d.]+)", ended.stdout)[1]) > 75, (
        ended.stdout
    )


def test_the_digits_example():
    ended = python("examples/digits.py", "--epochs=100")
    assert float(re.search(r"loss = ([\d.]+), fidelity 27", ended.stdout)[1]) < 0.5, ended.stderr
    assert 73 < int(re.search(r"(\d+) epochs tried", ended.stdout)[1]) <= 100
