"""Each guard is taken out of a copy of the source, and its test must then fail.

A quick run tries one guard in eight. ASKTELL_LONG_TESTS=1 tries them all.
"""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import LONG, ROOT

# The file, the guard, what replaces it, and the tests that hold it.
GUARDS = [
    ("studies/turn.py", "study.turn_holder != holder", "False", "turns", "lost_turn and postgres"),
    ("studies/turn.py", "planned.room - revived", "planned.room", "turns", "budget_spent and sqlite"),
    ("studies/turn.py", "setting(trial.params) not in taken", "True", "turns", "setting_told and sqlite"),
    ("studies/turn.py", "transaction.renew_turn(", "print(", "turns", "long_fit and sqlite"),
    ("studies/repeats.py", "(key := ticket.key) in stored", "False", "repeats", "first_reply and postgres"),
    (
        "studies/leases.py",
        "if away or now - began > LONGEST_BLINK:",
        "if False:",
        "leases",
        "gives_back and sqlite",
    ),
    ("studies/leases.py", "transaction.leases.renew(", "print(", "leases", "heartbeats_keep and postgres"),
    ("studies/queues.py", "and key in keys", "and False", "repeats", "simultaneous and sqlite"),
    ("studies/snapshots.py", "key = (study.id, ", "key = (0, ", "backups", "older_copy and postgres"),
    ("studies/tokens.py", "if not token.revoked_at", "", "access", "command_line and sqlite"),
    ("studies/tokens.py", "database, not public", "database, True", "serving", "public_address"),
    (
        "studies/catalogue.py",
        "transaction.reserve(request.name)",
        "pass",
        "faults",
        "conflicting and postgres",
    ),
    ("storage/transaction.py", ".with_for_update(key_share=True)", "", "faults", "conflicting and postgres"),
    ("storage/sqlite.py", "exec_driver_sql(begin)", "begin", "faults", "any_statement and sqlite"),
    ("storage/database.py", "self.backend.writing(), ", "", "storage", "no_other_writer"),
    ("storage/postgres.py", '"REPEATABLE READ"', '"READ COMMITTED"', "storage", "one_moment and postgres"),
    ("storage/postgres.py", "WHEN 'off'", "WHEN 'never'", "storage", "synced and postgres"),
    ("storage/migrate.py", "stored not in (None, newest, *older)", "False", "storage", "newer and postgres"),
    ("engine/columns.py", "taken=~refunded | hopeless", "taken=~refunded", "leases", "nobody and sqlite"),
    ("api/access.py", "not grant.has(role)", "False", "access", "its_role and reader and sqlite"),
    ("api/access.py", "not grant.covers(study)", "False", "access", "one_study and postgres"),
    ("api/access.py", "not is_loopback(_hostname(host))", "False", "access", "other_sites and sqlite"),
    ("api/access.py", "if origin is not None and", "if False and", "access", "where_a_token and sqlite"),
]
SOURCE = ROOT / "service/asktell_server"


def test_every_guard_is_where_the_list_says():
    assert [guard for file, guard, *_ in GUARDS if (SOURCE / file).read_text().count(guard) != 1] == []


@pytest.mark.parametrize(("file", "guard", "instead", "module", "tests"), GUARDS if LONG else GUARDS[::8])
def test_without_its_guard_a_test_fails(request, tmp_path, file, guard, instead, module, tests):
    if "postgres" in tests:
        request.getfixturevalue("postgres")
    copy = shutil.copytree(SOURCE, tmp_path / "asktell_server") / file
    copy.write_text(copy.read_text().replace(guard, instead))
    ended = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            f"tests/test_{module}.py",
            "-k",
            tests,
            "-xq",
            "-p",
            "no:cacheprovider",
        ],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert " 1 failed" in f" {ended.stdout.splitlines()[-1]}", ended.stdout
