"""Every format, read back by the kind of program that will read it."""

import csv
import json
import shutil
from random import Random

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from benchpy.model.comparison import Change, Comparison
from benchpy.model.outcome import Creation, Timing
from benchpy.model.records import replace
from benchpy.model.result import Logged, Peak
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.status import Status
from tests.records import info_of, result, written
from tests.support import benchpy

ODD = "</script><img/src=x>|`*a*`[b](c)&amp;\x1b\x00\n"
SHOWN = "</script><img/src=x>|`*a*`[b](c)&amp;\\x1b\\x00\\n"


def plain_run(problems=3, isas=("avx2", "avx512_core"), name=ODD):
    rng, results = Random(0), []
    for index in range(problems):
        for isa in isas:
            ms = rng.uniform(0.5, 2)
            made = result(
                index,
                problem=f'--matmul {index}x4:4x4_n"{name}"',
                isa=isa,
                time_ms=Timing(ms, ms, ms, ms, spread=0),
                gflops=100 / ms,
                gbps=rng.uniform(1, 80),
                peak=Peak(0.5, "compute", "f32", gflops=200, gbps=90),
            )
            if isa != isas[0]:
                made = replace(made, speedup=2, speedup_interval=(1.9, 2.1))
            results.append(made)
    results[-1] = replace(results[-1], status=Status.FAILED, reason=name)
    return info_of(results), results


def gate_run():
    found = [
        Comparison(
            index=index,
            driver="conv",
            problem=f'--conv ic{index}n"{ODD}"',
            name=ODD,
            verdict=change,
            ratio=ratio,
            interval=(ratio - 0.02, ratio + 0.02),
            base_ms=1,
            blocks=change is Change.REGRESSED,
        )
        for index, (change, ratio) in enumerate([(Change.UNCHANGED, 1), (Change.REGRESSED, 1.2)])
    ]
    terms = ComparisonTerms(base=ODD, new="b", count=2, threshold=5, paired=True)
    return RunInfo(comparison=terms), found


@pytest.mark.parametrize(("made", "cases"), [(plain_run(), 6), (gate_run(), 2)])
def test_odd_names_stay_text(tmp_path, made, cases):
    report = JUnitXml.fromfile(str(written(tmp_path / "r.xml", *made)))
    found = [case for suite in report for case in suite]
    assert (report.tests, report.failures, sum(not c.is_passed for c in found)) == (cases, 1, 1)
    assert all(SHOWN in case.name for case in found)

    with written(tmp_path / "r.csv", *made).open(newline="") as file:
        assert [SHOWN in row["problem"] for row in csv.DictReader(file)] == [True] * cases

    markdown = written(tmp_path / "r.md", *made).read_text()
    page = MarkdownIt().enable("table").render(markdown)
    assert markdown.startswith("## benchpy: FAILED") and "<img" not in page
    assert (
        SHOWN.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + "&quot;</td>"
        in page
    )


@pytest.mark.parametrize("made", [plain_run(), gate_run()])
def test_a_run_that_ended_early_is_no_success(tmp_path, made):
    run, records = made
    assert JUnitXml.fromfile(str(written(tmp_path / "r.xml", run, records[:1]))).failures == 1
    assert "FAILED: the run ended early" in written(tmp_path / "r.md", run, records[:1]).read_text()


def test_markdown_fits_a_comment(tmp_path):
    text = written(tmp_path / "r.md", *plain_run(1000, name="a")).read_text()
    assert len(text) < 65_536 and "more rows" in text and "**failed**" in text


def test_report_joins_files_and_opens_a_cut_one(tmp_path):
    first, second = (written(tmp_path / f"{isa}.jsonl", *plain_run(3, [isa])) for isa in "ab")
    second.write_text(second.read_text()[:-9])
    run = benchpy("report", first, second, "-o", merged := tmp_path / "all.jsonl")
    assert run.code == 1 and "b.jsonl:4: the file is cut off" in run.err
    records = [json.loads(line) for line in merged.read_text().splitlines()[1:]]
    assert [f"{r['index']}{r['isa']}" for r in records] == ["0a", "0b", "1a", "1b", "2a"]
    shown = benchpy("report", merged).out
    assert "1.00x" in shown and SHOWN in shown and "\x1b" not in shown


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert path, "the tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(offline=True), []
    page.set_default_timeout(300_000)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and troubles.append(request))
    yield page
    page.close()
    assert not troubles


def test_the_page_with_50_000_results(page, tmp_path):
    page.goto(written(tmp_path / "r.html", *plain_run(25_000)).as_uri())
    assert page.locator("h2").all_inner_texts() == ["Side by side", "Speed-up over avx2", "Results"]
    assert page.locator(".chart").count() == 1
    page.click("summary:has-text('Roofline')")
    page.wait_for_selector("details .point")
    assert 1000 < page.locator("details .point").count() <= 3000 and not page.locator("img").count()
    assert page.locator("tbody tr").count() == 100 and page.inner_text("#count").endswith("50,000")
    assert SHOWN in page.inner_text("tbody tr.bad:first-child")

    page.click("th:has-text('GB/s')")
    titles = page.locator("thead th").all_inner_texts()
    column = [title.split()[0] for title in titles].index("GB/s")
    rates = list(map(float, page.locator(f"tbody td:nth-child({column + 1})").all_inner_texts()))
    assert rates == sorted(rates) and rates[-1] < 2
    page.fill("#filter", "AVX512 12345x4")
    assert page.locator("tbody td:first-child").all_inner_texts() == ["12345"]
    page.select_option("select[aria-label=status]", "failed")
    assert page.inner_text("#count") == "nothing matches"


def test_a_sweeps_page_leads_with_its_answer_and_has_its_date(page, tmp_path):
    results = [
        result(m, sweep={"M": m + 1}, curve=0, variant=variant, gflops=m + 1, gbps=1, ops=1)
        for m in range(3)
        for variant in ("dt=f32", ODD)
    ]
    info = info_of(results, variants=("dt=f32", ODD), started="2026-03-01T02:00:00+00:00")
    page.goto(written(tmp_path / "r.html", info, results).as_uri())
    assert "peaks at 3.00 GFLOP/s for M=3" in page.inner_text("h1 + p")
    assert "2026-03-01 02:00:00 UTC" in page.inner_text("#facts")
    assert page.locator("section .chart .point").count() == 6 and not page.locator("img").count()
    assert all(chart.locator(".point").count() for chart in page.locator(".chart").all())


def test_the_gates_page(page, tmp_path):
    page.goto(written(tmp_path / "r.html", *gate_run()).as_uri())
    assert page.inner_text("h1") == "benchpy: FAILED: 1 regressed"
    assert page.locator(".chart .errorbar").count() == 2
    assert "<img/src=x>" in page.locator(".chart .ytick").first.text_content()


def test_the_widest_page_fits_1200_px_and_drops_no_option(page, tmp_path):
    options = "--stag=axb --dtag=axb --attr-post-ops=sum+gelu_erf+add:f32:per_oc+linear:0.25:0.5"
    results = [
        result(
            index,
            problem=f"--conv {options * index} mb1ic128ih56oc256oh28kh3sh2ph1",
            isa=isa,
            threads=threads,
            variant=variant,
            impl=f"jit_uni_ncsp:conv+brg_conv_fwd:{isa}",
            time_ms=Timing(0.000123, 0.000234, spread=0.0001),
            process_ms=(1, 1.1, 1.3 * threads),
            gflops=12345,
            gbps=1234,
            create_ms=Creation(0.1, 0.2),
            peak=Peak(0.99, "compute", "f32"),
            log=Logged(1, 1, "", 0.000123, 0.000123, 1),
        )
        for index in range(2)
        for variant in ("dt=f32", "dt=u8:s8:u8")
        for isa, threads in (("avx512_core_bf16", 1), ("avx512_core_bf16", 64))
    ]
    info = info_of(results, variants=("dt=f32", "dt=u8:s8:u8"))
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(written(tmp_path / "r.html", info, results).as_uri())
    assert page.inner_text("h1 + p").startswith("In total")
    for part in ("html", "#scroll", "#side"):
        assert page.locator(part).evaluate("e => e.scrollWidth - e.clientWidth") == 0, part
    ticks = "".join(page.locator(".chart .ytick").all_text_contents()).replace(" ", "")
    assert options.replace(" ", "") in ticks and options in page.inner_text("#side")
