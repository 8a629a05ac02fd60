"""Worksheets, and earlier experiments, as people really save them."""

import csv
import datetime
import io
import os
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_server.spec.requests import Import
from asktell_server.studies import sheets
from asktell_server.studies.snapshots import Snapshots
from direct import ask, create, tell
from helpers import at_once, bowl, categorical, goals, ok, real, refused, whole

SPACE = real("Temp (°C)", 20, 2000), categorical("solvent", ["DMSO", "NA", "None", "007", 1, True, "-"])
CLEAN = "Temp (°C),solvent,loss\n80.5,DMSO,1.25\n1200,007,-0.5\n90,NA,\n"
MEANT = [
    ({"Temp (°C)": 80.5, "solvent": "DMSO"}, {"loss": 1.25}),
    ({"Temp (°C)": 1200, "solvent": "007"}, {"loss": -0.5}),
]
PUBLISHED = Path(os.environ.get("ASKTELL_TABLES", "tables"), "as_published")


def rows_of(sheet):
    return list(csv.DictReader(io.StringIO(sheet, newline="")))


def sheet_of(rows, without=()):
    writer = csv.DictWriter(
        file := io.StringIO(), [name for name in rows[0] if name not in without], extrasaction="ignore"
    )
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for place, number_format in dict(formats).items():
            sheet[place].number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def rewritten(book, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def results(study, *fields):
    return [tuple(trial[field] for field in fields or ("params", "values")) for trial in study.trials()]


HEADER = ["Temp (°C)", "solvent", "loss"]
BOOK = workbook(
    notes=[["by hand"]],
    data=[["Plate 1"], [], HEADER, [80.5, "DMSO", "=1+0.25"], ["1200", 7, -0.5], [90, "NA"]],
)
SAVED = rewritten(BOOK, b"<f>1+0.25</f><v />", b"<f>1+0.25</f><v>1.25</v>")


@pytest.mark.parametrize(
    "sheet",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "3 May;;\n;;\n TEMP (°c) ;Solvent;Loss;\n80,5;DMSO ;1,25;\n\n1200;007;\u22120,5;\n90;NA;\n;;\n",
        "sep=;\nTemp (°C);solvent;loss\n80,5;dmso;1,250\n1.200,0;7;-5E-01\n90;NA;NA\n",
        '"",loss, solvent,"Temp (°C)"\n0,1.25, DMSO,80.5\n1,-.5, "007","1,200.0"\n2,#N/A,NA,90\n',
        CLEAN.replace("1200", CLEAN.partition("\n")[0] + "\n1 200"),
        pytest.param(SAVED, id="xlsx"),
        pytest.param(rewritten(SAVED, b'ref="A1:C6"', b'ref="A1:A1"'), id="xlsx that understates its size"),
    ],
)
def test_a_sheet_as_people_save_it_gives_what_the_clean_one_does(api, sheet):
    study = api.create(*SPACE)
    assert (study.load(sheet, dry_run=True), study.trials()) == ((2, 0, 1), [])
    assert (study.load(sheet), results(study)) == ((2, 0, 1), MEANT)
    assert study.load(CLEAN) == (0, 2, 1)


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        (CLEAN.replace("1200", '"1,200"'), ["row 3", '"Temp (°C)"', "decimal"]),
        ("Temp (°C);solvent;loss\n1.200;NA;2\n", ["row 2", "1200", "decimal"]),
        (CLEAN.replace("1.25", "1,25"), ["row 2", '"25"', "beyond"]),
        (CLEAN.replace("-0.5", "<0.1"), ["row 3", '"loss"', '"<0.1"']),
        (CLEAN.replace("-0.5", "NaN"), ["row 3", '"failed"']),
        (CLEAN.replace("-0.5", "1e999"), ["row 3", "finite"]),
        (CLEAN.replace("-0.5", "5%"), ["row 3", "percentage"]),
        (CLEAN.replace("DMSO", "DMS0"), ["row 2", 'did you mean "DMSO"']),
        (CLEAN.replace("DMSO", ""), ["row 2", '"solvent" is missing']),
        (CLEAN.replace("007", '"007'), ["row 3", "quotes"]),
        (CLEAN.replace("loss", "loss (%)"), ["row 1", '"loss (%)"', 'not "loss"']),
        (CLEAN.replace("loss", "remark"), ["row 1", 'no column "loss"']),
        (CLEAN.replace("loss", "loss,LOSS"), ['"loss" is there twice']),
        (CLEAN + "mean,,0.375\n", ["row 5", '"mean"']),
        (CLEAN.encode("cp1252"), ["row 1", "encoding"]),
        (CLEAN.encode("utf-16"), ["row 1", "utf-16"]),
        ("Trial #,Temp (°C),solvent,loss\n1,80,NA,2\n", ['"Trial #"', 'not "trial"']),
        ('Temp (°C),solvent,loss,note\n80,NA,2,"\n90,NA,3,"\n', ["row 2", "ditto"]),
        ("Temp (°C),solvent,loss,note\n80,NA,68,4,\n", ["row 2", "68,4"]),
        ("Temp (°C);solvent;loss;purity\n80;NA;1,250;99.5\n", ["row 2", "decimal"]),
        ("trial,loss\n4,1\n", ["row 2", "no trial 4"]),
        ("a,b\n1,2\n", ["no row names"]),
        ("", ["empty"]),
        pytest.param(BOOK, ["row 4", "formula"], id="formula"),
        pytest.param(BOOK[:400], ["xlsx"], id="cut short"),
        pytest.param(b"\xd0\xcf\x11\xe0", ["old"], id="xls"),
        pytest.param(
            workbook({"C2": "0.0%"}, a=[HEADER, [80, "NA", 0.68]]), ["row 2", '"68%"'], id="percent"
        ),
        pytest.param(workbook(a=[HEADER, [80, "NA", "#DIV/0!"]]), ["row 2", "#DIV/0!"], id="error"),
        pytest.param(workbook(a=[HEADER, [80, "NA", datetime.date(2026, 5, 1)]]), ["2026-05-01"], id="date"),
        pytest.param(workbook(a=[HEADER], b=[HEADER]), ['["a", "b"]', "sheet="], id="two sheets"),
    ],
)
def test_what_is_unclear_is_refused_with_its_row_and_nothing_is_stored(api, sheet, words):
    study = api.create(*SPACE)
    refused(study.send(sheet), 422, *words)
    assert study.trials() == []


def test_options_settle_what_is_unclear(api):
    study = api.create(*SPACE)
    assert study.load(CLEAN.replace("1200", '"1,200"').encode("cp1252"), decimal=".", encoding="cp1252") == (
        2,
        0,
        1,
    )
    assert study.load(workbook(a=[HEADER], b=[HEADER, [80.5, "DMSO", 1.25]]), sheet="b") == (0, 1, 0)
    refused(study.send(CLEAN, encoding="hex"), 422, "encoding")
    refused(study.send("solvent,loss\na+2AA-,1\n", encoding="utf-7"), 422, "encoding")
    refused(study.send("Temp (°C);solvent;loss\n1.250;NA;9.5\n", decimal=","), 422, "one decimal mark")
    refused(api.post(f"{study.path}/import", files={"file": CLEAN}), 415, "--data-binary")
    assert results(study) == MEANT


def test_a_worksheet_is_filled_in_over_days(api):
    study = api.create(objectives=goals(loss="minimize", cost="minimize"))
    planned = [trial["params"] for trial in study.ask(5)]
    study.tell(trial=5, state="cancelled")
    rows = rows_of(study.export(state="pending"))
    assert [*rows[0]][:7] == ["trial", "state", "uid", "x", "y", "loss", "cost"]
    rows[0] |= {"loss": 0, "x": f"{planned[0]['x']:.2f}", "y": ""}
    rows[1] |= {"loss": 2, "cost": 3, "x": 0.987, "note": "ran hot"}
    rows[2] |= {"state": "Failed"}
    assert study.load(sheet_of(rows)) == (3, 0, 1)
    rows[0] |= {"cost": 1}
    assert (study.load(sheet_of(rows)), study.load(sheet_of(rows))) == ((1, 2, 1), (0, 3, 1))
    assert results(study, "state", "params", "values")[:4] == [
        ("completed", planned[0], {"loss": 0, "cost": 1}),
        ("completed", planned[1] | {"x": 0.987}, {"loss": 2, "cost": 3}),
        ("failed", planned[2], {}),
        ("pending", planned[3], {}),
    ]
    rows[3], rows[1] = rows[3] | {"loss": 4}, rows[1] | {"loss": 20}
    refused(study.send(sheet_of(rows[::-1])), 409, "row 4", "correct")
    assert study.states()[3] == "pending"


def test_what_was_really_run_is_kept_before_its_result_comes(api):
    study = api.create()
    asked, rows = study.ask(2), rows_of(untouched := study.export(state="pending"))
    rows[0] |= {"x": 0.987, "note": "ran hot"}
    assert (study.load(sheet_of(rows), dry_run=True), study.trials()) == ((0, 0, 2), asked)
    assert study.load(sheet_of(rows)) == study.load(untouched) == (0, 0, 2)
    run = asked[0] | {"params": asked[0]["params"] | {"x": 0.987}, "note": "ran hot"}
    assert study.trials() == [run, asked[1]]
    assert study.tell(trial=1, value=1)["params"] == run["params"]
    refused(study.send(sheet_of([rows[1] | {"x": "hot"}])), 422, "row 2", '"hot"')


def test_another_studys_worksheet_is_refused(api):
    study, other = api.create(), api.create()
    study.ask(), other.ask()
    refused(study.send(sheet_of([row | {"loss": 1} for row in rows_of(other.export())])), 409, "row 2", "uid")


def test_nothing_is_doubled_and_equal_rows_are_replicates(api):
    study, top = api.create(real("x"), limits={"name": "cost", "max": 9}), "x,loss,cost,day\n"
    assert study.load(top + "0.1,684,,Mon\n0.123456789012,1,,Mon\n0.123456789012,1,,Mon\n") == (3, 0, 0)
    ok(study.post("trials/1/correct", value=68.4, params={"x": 0.2}))
    assert study.load(top + "0.123456789,1,,Mon\n" * 3 + "0.1,684,,Mon\n") == (1, 3, 0)
    refused(
        study.send(tuesday := top + "0.2,68.4,5,Mon\n1.23E-01,1,,Tue\n"),
        409,
        "row 3",
        "trial 2",
        "lookalikes",
    )
    assert study.load(tuesday, lookalikes="same", dry_run=True) == (1, 1, 0)
    assert study.load(tuesday, lookalikes="new") == (2, 0, 0)
    assert [values for _, values in results(study)] == [{"loss": 68.4, "cost": 5}] + [{"loss": 1}] * 4
    replies = at_once(*[lambda: study.load(top + "0.5,1000000001,,\n")] * 3)
    assert (sorted(replies), study.load(top + "0.5,1000000002,,\n")) == (
        [(0, 1, 0), (0, 1, 0), (1, 0, 0)],
        (1, 0, 0),
    )


def test_rows_are_known_after_a_spreadsheet_saved_them_again_and_in_any_order(api):
    study = api.create(real("x"))
    assert study.load("x,loss\n0.5,5\n0.5,6\n0.30000000000000004,0.06864999999999999\n1.2345e-05,0\n") == (
        4,
        0,
        0,
    )
    for trial in (1, 2):
        ok(study.post(f"trials/{trial}/correct", value=5 + trial))
    for first, second in ("65", "56", "67", "76"):
        assert study.load(f"x,loss\n0.5,{first}\n0.5,{second}\n0.3,0.06865\n1.23E-05,0\n") == (0, 4, 0)


def test_extra_columns_are_kept_as_they_are_meant(api):
    study = api.create(categorical("c", ["a", "b"]), categorical("d", ["p"], when={"c": "b"}))
    assert ok(study.send("c,d,loss,lot,well,time\na,NA,1,007,1E5,2.5\n"))["extra_columns"] == [
        "lot",
        "well",
        "time",
    ]
    assert results(study, "params", "values", "metadata") == [
        ({"c": "a"}, {"loss": 1, "time": 2.5}, {"lot": "007", "well": "1E5"})
    ]
    study.update(parameters=[categorical("c", ["a"]), real("Time", previously=1)])
    assert (rows_of(study.export())[0]["former time"], study.load(study.export())) == ("2.5", (0, 1, 0))


def test_a_repeated_import_gets_its_first_reply(api):
    study = api.create(*SPACE)
    assert study.load(CLEAN, request_id="k") == study.load(CLEAN, request_id="k") == (2, 0, 1)
    refused(study.send(CLEAN + "\n", request_id="k"), 422, "another body")


def test_an_import_does_not_overwrite_a_result_told_meanwhile(database):
    create(database), ask(database)
    draft = sheets.draft(Snapshots(database), "s", request := Import(digest=""), b"trial,loss\n1,5\n")
    tell(database, trial=1, value=6)
    assert sheets.commit(database, "s", request, draft) is None


def test_earlier_experiments_inform_the_model_and_skip_the_design(api):
    study, settings = api.create(), [{"x": x / 4 - 0.25, "y": y / 4} for x in range(8) for y in range(5)]
    assert study.load(sheet_of([params | {"loss": bowl(params)} for params in settings])) == (40, 0, 0)
    [trial] = study.ask()
    assert (trial["proposed_by"], bowl(trial["params"]) < 0.01) == ("gp", True)


def test_users_text_stays_text(api):
    study = api.create(categorical("=name", ["@a", "-"]), real("x", -2, -1))
    study.tell(params={"=name": "@a", "x": -1.5}, value=-1, note=" =HYPERLINK(1)", worker="+w")
    [row] = rows_of(study.export())
    assert [row[name] for name in ("'=name", "x", "loss", "note", "worker")] == [
        "'@a",
        "-1.5",
        "-1",
        "' =HYPERLINK(1)",
        "'+w",
    ]


def test_only_text_beyond_ascii_gets_a_byte_order_mark(api):
    replies = [api.get(f"{api.create(real(name)).path}/trials?format=csv") for name in ("°C", "C")]
    assert [reply.content[:5] for reply in replies] == [b"\xef\xbb\xbftr", b"trial"]


WORDS = [
    "NA",
    "None",
    "007",
    "7",
    "1",
    1,
    0.5,
    True,
    "true",
    "",
    " a",
    "a",
    "=1",
    "'=1",
    "a;b",
    '"q"',
    "é\n2",
]
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.234, 1234.0, 0.0])
told = st.fixed_dictionaries(
    {
        "params": st.fixed_dictionaries(
            {"c": st.sampled_from(WORDS), "T": numbers, "t": st.integers(-9, 10**15)}
        ),
        "values": st.fixed_dictionaries({"loss": numbers}, optional={"worker": numbers, "=extra": numbers}),
    },
    optional={
        "note": st.sampled_from(["=SUM(A1)", "'", "a\r\nb", " padded ", "NA", "5"]),
        "sd": st.floats(0, 9),
        "excluded": st.booleans(),
        "metadata": st.just({"plate": [1, None], "é": "="}),
    },
)


@settings(max_examples=25)
@given(told=st.lists(told, min_size=1, max_size=6), decimal=st.sampled_from(".,"))
def test_export_then_import_loses_nothing(api, told, decimal):
    first, second = (api.create(categorical("c", WORDS), real("T"), whole("t", 0, 9)) for _ in range(2))
    first.tell(results=[*told, {"params": told[0]["params"], "state": "failed"}], worker="rig")
    sheet = first.export(decimal=decimal)
    assert first.load(sheet) == (0, len(told) + 1, 0)
    writer = csv.writer(file := io.StringIO(), delimiter=(separator := ";" if decimal == "," else ","))
    writer.writerows(
        [row[1], *row[3:]] for row in csv.reader(io.StringIO(sheet, newline=""), delimiter=separator)
    )
    assert (second.load(file.getvalue()), second.load(file.getvalue())) == (
        (len(told) + 1, 0, 0),
        (0, len(told) + 1, 0),
    )
    fields = "state", "params", "values", "sd", "note", "excluded", "metadata", "worker"
    assert repr(results(second, "params")) == repr(results(first, "params")).replace("-0.0,", "0.0,")
    assert results(second, *fields) == results(first, *fields)


@pytest.mark.skipif(not PUBLISHED.exists(), reason="ASKTELL_TABLES does not name the measured tables")
@pytest.mark.parametrize(
    ("file", "outcome", "names", "count"),
    [
        ("Crossed barrel_dataset.csv", "toughness", ["n", "theta", "r", "t"], 1800),
        ("Perovskite_dataset.csv", "Instability index", ["CsPbI", "FAPbI", "MAPbI"], 139),
        ("experiments_yield_and_cost.csv", "yield", ["concentration", "temperature"], 1728),
    ],
)
def test_published_sheets(api, file, outcome, names, count):
    study, sheet = (
        api.create(*map(real, names), objectives=goals(**{outcome: "maximize"})),
        (PUBLISHED / file).read_bytes(),
    )
    assert (study.load(sheet), study.load(sheet)) == ((count, 0, 0), (0, count, 0))
    highest = max(float(row[outcome]) for row in rows_of(sheet.decode("utf-8-sig")))
    assert study.get("best")["observed"][0]["values"][outcome] == highest
