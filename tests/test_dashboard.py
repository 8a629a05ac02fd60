"""The pages, in a real browser."""

import csv
import json
import os
import re
from html import unescape
from unittest.mock import ANY
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from asktell_server.dashboard import numbers
from asktell_server.dashboard.axes import NumberAxis
from asktell_server.spec.parameters import FloatParameter
from asktell_server.spec.replies import Interval
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.database import Database
from asktell_server.studies.tokens import create_token
from browser import CHROMIUM, chromium, settled, tab
from helpers import Api, Study, bowl, categorical, eventually, goals, ok, ordinal, real, unique_name

MARKUP = "<img src=x onerror=alert(1)> &lt; \"%{x}' 温度?#"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    with tab(browser, server.url) as opened:
        yield opened


def visit(page, study, path=""):
    page.goto(f"/dashboard/{quote(study.name, safe='')}{path}")
    return settled(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()
    settled(page)


def column(page, number):
    return page.locator(f"tbody tr > :nth-child({number})")


def fill(scope, **fields):
    for label, value in fields.items():
        scope.get_by_label(label, exact=True).fill(value)


def panel_of(study, name):
    return study.api.get(f"/dashboard/{study.name}/panels/{name}").text


def figure_of(study, name):
    found = re.search(f'id="{name}" data-keep data-figure="([^"]*)"', panel_of(study, "results"))
    return json.loads(unescape(found[1]))


def create_coating(page, name):
    page.goto("/")
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Study name").fill(name)
    heat, solvent = page.get_by_role("group", name="a parameter").all()
    fill(heat, Name="Temp (°C)", From="20", To="120", Step="0,5")
    solvent.get_by_label("Kind").select_option("Choice")
    fill(solvent, Name="solvent", Values="water, 1,4-dioxane, 007")
    press(page, "Add a parameter")  # and leave it empty
    page.get_by_role("textbox", name="Objective").fill("yield")
    page.get_by_label("Goal").select_option("As high as possible")
    press(page, "Create the study")
    settled(page)


def yield_at(heat):
    return round(90 - (float(heat) - 84) ** 2 / 100, 2)


def ask(page, count):
    page.get_by_label("How many").fill(str(count))
    press(page, "Ask")
    expect(column(page, 1)).to_have_count(count)


def test_a_campaign_through_the_pages_alone(page, api, tmp_path):
    study = Study(api, unique_name())
    create_coating(page, study.name)

    # A batch, typed by keyboard: one slip, one decimal comma, and a run that failed.
    ask(page, 6)
    yields = [yield_at(heat) for heat in column(page, 2).all_inner_texts()]
    page.get_by_label("State of trial 6").select_option("failed")
    page.get_by_label("yield of trial 1").focus()
    for typed in (f"{yields[0] * 10:.1f}", f"{yields[1]}".replace(".", ","), *map(str, yields[2:5]), ""):
        page.keyboard.type(f"{typed}\n")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()

    # A batch by spreadsheet.
    ask(page, 5)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the worksheet").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    with (sheet := tmp_path / "filled.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"yield": yield_at(row["Temp (°C)"])} for row in rows)
    page.get_by_label("Filled in").set_input_files(sheet)
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_have_text("5 results added, 0 unchanged, 0 blank.")

    # The overview points to the slip.
    follow(page, "Overview")
    page.locator(".note").get_by_role("link", name="trial 1", exact=True).click()
    page.get_by_role("textbox", name="yield").fill(str(yields[0]))
    page.get_by_label("Reason").fill("typo")
    press(page, "Save the correction")
    expect(page.get_by_text("Changed: typo")).to_be_visible()

    follow(page, "Model")
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    results = page.locator("#slice-1 .scatterlayer .trace").first.locator(".point")
    expect(results).to_have_count(10)
    page.get_by_role("slider").press("ArrowLeft")
    expect(results).to_have_count(9)
    page.get_by_label("Across").select_option("solvent")
    expect(page.locator("#contour .xtitle")).to_have_text("solvent")

    follow(page, "Trials")
    follow(page, "yield")
    measured = yields[:5] + [yield_at(row["Temp (°C)"]) for row in rows]
    expect(column(page, 3)).to_have_text([*map(numbers.exactly, sorted(measured)), ""])

    assert study.get()["parameters"][1]["values"] == ["water", "1,4-dioxane", "007"]
    assert [trial["values"].get("yield") for trial in study.trials()] == [*measured[:5], None, *measured[5:]]
    assert study.trials()[0]["params"] == study.trials()[0]["planned"]


def test_columns_are_pasted_and_a_gap_is_pointed_out(page, api):
    study = api.create(objectives=goals(gain="maximize", cost="minimize"))
    study.ask(3)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, study, "/experiments")

    def paste(text):
        page.evaluate("text => navigator.clipboard.writeText(text)", text)
        page.get_by_label("gain of trial 2").press("ControlOrMeta+V")

    for misfit in ("1\n2\n3", "1\t2\t3"):
        paste(misfit)
        expect(page.get_by_role("alert")).to_contain_text("Nothing was pasted")
        page.keyboard.press("Escape")
    paste("68,4\t3\r\n70\t\r\n")
    press(page, "Save results")
    expect(page.get_by_role("alert")).to_contain_text("missing in trial 3.")
    assert [trial["values"] for trial in study.trials()] == [{}, {"gain": 68.4, "cost": 3}, {"gain": 70}]


def test_bounds_and_values_change_and_all_else_stays(page, api):
    study = api.create(
        real("heat", 20, 120, step=0.5, per_batch=True),
        categorical("solvent", ["water", "a, b", "007"], retired=["benzene", "ether"]),
        ordinal("size", ["S", "L"], retired=["M"], order=["S", "M", "L"]),
        ordinal("nozzle", [0.2, 0.8], log=True, when={"size": ["L"]}),
        categorical("lid", [True, 1], descriptors={"true": [0], "1": [1]}),
        {"name": "hours", "type": "float", "context": True},
    )
    heat, solvent, size, nozzle, *others = study.get()["parameters"]
    visit(page, study)
    follow(page, "Change bounds and values")
    fill(page.get_by_role("group", name="heat"), To="150", Step="")
    fill(page.get_by_role("group", name="solvent"), Add="1,4-dioxane, 12")
    fill(page.get_by_role("group", name="nozzle"), Add="0,4")
    for value in ("water", "ether", "M"):
        page.get_by_label(value, exact=True).click()
    with page.expect_navigation():
        press(page, "Save the changes")
    changed = [
        heat | {"high": 150, "step": None},
        solvent | {"values": ["a, b", "007", "ether", "1,4-dioxane", "12"], "retired": ["benzene", "water"]},
        size | {"values": ["S", "M", "L"], "retired": [], "order": ANY},
        nozzle | {"values": [0.2, 0.8, 0.4]},
        *others,
    ]
    assert study.get()["parameters"] == changed

    # A page from before another's update must not undo it.
    visit(page, study, "/parameters")
    study.update(budget=9)
    fill(page, To="99")
    press(page, "Save the changes")
    expect(page.get_by_role("alert")).to_contain_text("Load the page again")
    assert study.get()["parameters"] == changed


def test_a_tasting_on_a_tablet_in_the_dark(browser, server, api):
    study = api.create(
        real("sugar"), categorical("mint", [True, False]), objectives=[], feedback="preference"
    )
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "color_scheme": "dark"}
    with tab(browser, server.url, **tablet) as page:
        visit(page, study, "/experiments")
        for verdict in ("Trial 2 is better", "They are equally good"):
            page.get_by_role("button", name="Ask for a pair").tap()
            page.get_by_role("button", name=verdict).tap()
            expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
            expect(page.get_by_role("button", name="Ask for a pair")).to_be_focused()
        expect(page.get_by_role("button", name="Upload")).to_have_count(0)
        assert figure_of(study, "parallel")["data"][2]["x"] == [0, 1, None]  # the favourite
        visit(page, study, "/trials/2").get_by_label("Against trial 1").select_option("lost")
        press(page, "Save the correction")
        expect(page.get_by_text("Lost against")).to_be_visible()
        expect(visit(page, study, "/model").locator("#slice-1 .main-svg").first).to_have_css(
            "background-color", "rgb(24, 33, 39)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 768
    verdicts = [
        [(each["against"], each["result"]) for each in trial["comparisons"]] for trial in study.trials()
    ]
    assert verdicts == [[], [(1, "lost")], [(2, "tied")]]


def test_pages_follow_the_study_and_keep_what_is_typed(page, api):
    page.goto("/")
    study = api.create()
    card = page.get_by_role("article").filter(has_text=study.name)
    expect(card).to_contain_text("No trials yet")
    study.ask(3, worker="rig-3")
    expect(card).to_contain_text("rig-3 has trial 1 and 2 more")

    visit(page, study, "/experiments").get_by_label("loss of trial 2").fill("1,234")
    page.get_by_label("Note of trial 3").focus()
    study.tell(trial=1, value=0)
    expect(column(page, 1)).to_have_text(["2", "3"])
    expect(page.get_by_label("Note of trial 3")).to_be_focused()
    press(page, "Save results")
    assert "1234 or 1.234" in page.get_by_label("loss of trial 2").evaluate(
        "field => field.validationMessage"
    )

    page.get_by_label("loss of trial 2").fill("-1e-3")
    study.tell(trial=2, value=5)
    press(page, "Save results")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Nothing was saved.*correct"))
    expect(page.get_by_label("loss of trial 2")).to_have_value("-1e-3")
    assert "409" in page.complaints.pop()


def test_a_form_sent_again_after_a_lost_reply_counts_once(page, api):
    study = api.create()
    visit(page, study, "/experiments").route("**/ask", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("Send it again")
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_have_text("Here is 1 trial.")
    assert study.states() == ["pending"]
    assert "ERR_FAILED" in page.complaints.pop()


def test_text_stays_text(page, api):
    parameters = categorical(MARKUP, [MARKUP, "<b>"]), real("constructor")
    study = api.create(*parameters, name=unique_name() + MARKUP, objectives=goals(__proto__="minimize"))
    study.run(lambda params: params["constructor"], 1, batch=4)
    study.ask(worker=MARKUP)
    page.goto("/")
    follow(page, study.name)
    expect(page.get_by_role("heading", level=1)).to_have_text(study.name)
    expect(page.locator("#parallel .xtick").first).to_contain_text(MARKUP[:36])
    expect(page.locator("#parallel .annotation-text", has_text="<b>")).to_be_visible()
    follow(page, "Experiments")
    fill(page, **{"__proto__ of trial 5": "1", "Note of trial 5": MARKUP})
    press(page, "Save results")
    expect(page.get_by_role("alert")).to_have_text("Saved.")
    expect(visit(page, study, "/trials/5").locator(".prose")).to_have_text(MARKUP)
    expect(visit(page, study, "/parameters").get_by_role("checkbox", name=MARKUP)).to_be_checked()
    assert study.trials()[4]["values"] == {"__proto__": 1}


def test_pages_offer_what_the_token_allows(browser, own_server):
    with Api(own_server.url) as api, Database(own_server.database) as database:
        mine, other = api.create(), api.create()
        mine.run(bowl, 1)
        mine.ask()
        reader, worker = (
            create_token(database, Grant(role, mine.name), None) for role in (Role.reader, Role.worker)
        )
        eventually(lambda: api.get("/").status_code == 401)
    for token, buttons in ((reader, []), (worker, ["Ask", "Save results"])):
        with tab(browser, own_server.url, http_credentials={"username": "", "password": token}) as page:
            page.goto("/")
            expect(page.get_by_role("heading", level=2)).to_have_text([mine.name])
            expect(visit(page, mine, "/experiments").get_by_role("button")).to_have_text(buttons)
            if buttons:
                press(page, "Ask")
                expect(column(page, 1)).to_have_text(["2", "3"])
            for path in ("/trials/1", "/parameters"):
                expect(visit(page, mine, path).get_by_role("button")).to_have_count(0)
    with Api(own_server.url, reader) as api:
        assert list(ok(api.get("/dashboard"))) == [mine.name]
        paths = [f"/dashboard/{other.name}{path}" for path in ("", "/model", "/trials/1", "/panels/card")]
        assert {api.get(path).status_code for path in [*paths, f"/dashboard?study={other.name}", "/new"]} == {
            403
        }


def test_the_api_reference_needs_nothing_from_outside(page):
    page.goto("/docs")
    expect(page.get_by_text("/studies/{name}/ask", exact=True)).to_be_visible()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"], indirect=True, scope="module")
def test_the_table_sorts_words_by_their_rank_and_pages(api):
    study = api.create(ordinal('a "size"', ["small", "medium", "large"]))
    study.add(lambda _: 0, [{'a "size"': size} for size in ["large", "small", "medium"] * 40])

    def ids(**query):
        html = api.get(f"/dashboard/{study.name}/panels/table", params=query).text
        return [int(number) for number in re.findall(r'/trials/(\d+)"', html)]

    assert ids(page=2) == list(range(20, 0, -1))
    assert ids(by="params", name='a "size"', order="ascending")[39:42] == [119, 3, 6]
    assert ids(state="failed") == []
    assert (
        api.get("/dashboard/a%00b/panels/table").status_code
        == api.get("/dashboard/absent").status_code
        == 404
    )


def test_parameters_that_do_not_apply_or_never_vary(api):
    solver, momentum = categorical("solver", ["sgd", "adam"]), real("momentum", when={"solver": ["sgd"]})
    study = api.create(real("x"), solver, momentum, real("oven"), real("constant", 1, 1), budget=10)
    settings = [{"x": x / 8, "solver": "adam", "oven": 0.5, "constant": 1} for x in range(8)]
    study.add(lambda params: (params["x"] - 0.3) ** 2, settings)
    assert figure_of(study, "parallel")["data"][2]["x"] == [0, 1, 3, 4, 5, None]  # the best, up to its loss
    assert "the same <bdi>solver</bdi>, <bdi>oven</bdi>,</strong>" in panel_of(study, "verdict")


def test_the_meter_shows_the_share_of_the_budget_that_is_spent(api):
    study = api.create(budget=10)
    study.add(bowl, [{"x": 0, "y": 0}] * 6)
    study.ask(2)
    *spent, left = map(float, re.findall(r"flex: ([\d.]+)", panel_of(study, "card")))
    assert (sum(spent), left) == (2, 8)


def test_losses_get_a_log_axis_with_whole_labels():
    curve = [1.9, 0.4, *[0.1] * 10, *[0.2] * 10]
    layout = NumberAxis.around("", curve, minimized=True).layout
    assert (layout["type"], layout["tickformat"]) == ("log", "~g")
    assert NumberAxis.around("", curve).layout["type"] == "linear"
    assert NumberAxis.around("", [*range(5, 15), 1e9], minimized=True).layout["type"] == "linear"


def test_numbers_keep_the_digits_that_differ():
    narrow = FloatParameter(name="x", type="float", low=1e9, high=1e9 + 1)
    assert numbers.setting(1e9 + 0.123456, narrow) == "1000000000.1235"
    assert numbers.estimate(Interval(mean=1e9 + 0.52, low=1e9 + 0.4, high=1e9 + 0.7))[0] == "1000000000.52"
    assert [*map(numbers.amount, (0.1 + 0.2, 68.4, 1e9 + 0.25, 1 / 3e12, 1e300))] == [
        "0.3",
        "68.4",
        "1000000000.25",
        "3.3333e-13",
        "1e+300",
    ]
