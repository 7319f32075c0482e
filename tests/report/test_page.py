"""The timeline's lanes, and the page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from minibuild.execution import results
from minibuild.execution.case_report import Case, CaseReport
from minibuild.execution.results import Attempt, Verdict
from minibuild.report import html_report
from minibuild.report.recorder import Recorder, Span, lanes
from minibuild.report.run import RunBuilder
from minibuild.report.secrets import Secrets

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>$data"
# The page's policy lets no other script into it, so this one reaches in from a page around it.
DRIVER = """<iframe src="report.html" width="1200" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const rows = () => all(".test > summary .name").map((name) => name.textContent);
  const search = (text) => { all("input")[0].value = text; all("input")[0].oninput(); return rows(); };
  const seen = { first: rows(), failure: all(".failure b")[0].textContent, images: all("img").length };
  all(".test[open] details").forEach((details) => { details.open = true; details.ontoggle(); });
  seen.log = all(".test pre")[0].textContent;
  all("#rows > .more")[0].click();
  seen.more = rows().length;
  seen.found = search("CASE_9876");
  search("");
  all("button[value=FAILED]")[0].click();
  seen.failed = rows();
  seen.timeline = all("canvas")[0].getContext("2d").getImageData(0, 24, 900, 1).data.some(Boolean);
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def test_lanes_come_from_overlap():
    times = {"a": (0, 4, ("cuda 0",)), "b": (1, 2, ("cuda 0", "cuda 1")), "c": (2, 5, ()), "d": (4, 6, ())}
    spans = [Span(title, True, devices, start, end) for title, (start, end, devices) in times.items()]
    assert {name: "".join(span.title for span in lane) for name, lane in lanes(spans).items()} == {
        "slot 1": "ad",
        "slot 2": "bc",
        "cuda 0 #1": "a",
        "cuda 0 #2": "b",
        "cuda 1": "b",
    }


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_of_ten_thousand_tests(tmp_path):
    log = tmp_path / "test.log"
    log.write_text("first\n" + "noise\n" * 2_000_000 + HOSTILE)
    recorder, tests = Recorder(), []
    for number in range(10_000):
        label, verdict = f"//p:t{number}", Verdict.FAILED if number == 5000 else Verdict.PASSED
        case = Case(f"case_{number}", "passed") if verdict.is_success else Case(HOSTILE, "failed", message=HOSTILE)
        attempt = Attempt(label, verdict, 1.0, str(log), CaseReport((case,)))
        tests.append(results.TestResult(label, verdict, ((attempt,),)))
        recorder.spans.append(Span(label, True, (), number / 1e5, (number + 300) / 1e5, label, verdict))
    run = RunBuilder(str(tmp_path), Secrets((), {}), {}).run("minibuild test //...", 3, tests, recorder)
    assert (tmp_path / "report.html").write_text(html_report.render(run), "utf-8") < 4_000_000
    (tmp_path / "driver.html").write_text(DRIVER)

    flags = ["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *flags, (tmp_path / "driver.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1]))

    assert (len(seen["first"]), seen["first"][0], seen["more"]) == (100, "//p:t5000", 200)
    assert (seen["failure"], seen["images"], seen["timeline"]) == (HOSTILE, 0, True)
    assert seen["log"].startswith("first\n") and seen["log"].endswith(HOSTILE)
    assert (seen["found"], seen["failed"]) == (["//p:t9876"], ["//p:t5000"])
