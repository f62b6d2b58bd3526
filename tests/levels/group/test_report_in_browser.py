"""The report of 2,000 people with awkward names, as headless Chromium sees it."""

import json
import re
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

from bidsclf.cli import main
from bidsclf.dataset.names import AnatNames, Source, person_report
from bidsclf.dataset.output_folder import prepare
from bidsclf.dataset.records import write_record

PEOPLE = 2000
MARKUP = "<img src=x onerror=console.error(1)>$\\frac$"
# Sorts the quality table by its last column, downwards, then filters it, and logs what it saw.
USER = """<script>
const table = [...document.querySelectorAll("table")].find((each) => each.rows.length > 1000);
const header = table.querySelector("th:last-child");
header.click(); header.click();
const first = table.tBodies[0].rows[0].cells[0].textContent.trim();
const input = table.closest("figure").querySelector("input");
input.value = "sub-0123"; input.dispatchEvent(new Event("input"));
const shown = [...table.tBodies[0].rows].filter((row) => !row.hidden).length;
const broken = [...document.images].filter((image) => image.complete && !image.naturalWidth).length;
console.log(JSON.stringify({ first, shown, broken }));
</script>"""


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.addresses, self.ids, self.texts = [], set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("href", "src")]
        self.ids.update(value for name, value in attributes if name == "id")

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("many people é"), np.random.default_rng(0)
    bids, out, ill = folder / "bids", folder / "out", np.arange(PEOPLE) % 2
    ids = [f"sub-{row:04}" for row in range(PEOPLE)]
    table = pd.DataFrame(generator.normal(size=(PEOPLE, 6)) + ill[:, None]).add_prefix(f"x{MARKUP}")
    bids.mkdir()
    table.assign(participant_id=ids, group=np.where(ill, MARKUP, "../well")).to_csv(
        bids / "participants.tsv", sep="\t", index=False
    )
    prepare(bids, out, ())
    for person, noise in zip(ids, generator.uniform(1, 2, PEOPLE), strict=True):
        measures = {"tiv_ml": 1500.0, "noise": 30.0 if person == "sub-0777" else float(noise)}
        write_record(AnatNames(out, Source(person)).quality, {"passed": person != "sub-0005", **measures})
        person_report(out, person).touch()
    options = ["--label-column", "group", "--contrast", f"{MARKUP}:../well", "--modality", "x=x*"]
    assert main([str(bids), str(out), "group", *options, "--folds", "2", "--repeats", "1"]) == 0
    return out / "group" / "main" / "report.html"


def test_every_link_leads_to_a_file_and_none_to_a_network(report):
    page = Page(report.read_text())
    addresses = [urlsplit(address) for address in page.addresses if not address.startswith("data:")]
    assert len(addresses) > PEOPLE
    for address in addresses:
        assert not (address.scheme or address.netloc)
        assert (report.parent / unquote(address.path)).is_file() if address.path else address.fragment in page.ids


def test_markup_in_labels_stays_text_and_out_of_paths(report):
    assert any(MARKUP in text for text in Page(report.read_text()).texts)
    [folder] = report.parent.glob("contrast-*")
    assert folder.name.removeprefix("contrast-").isalnum()


def test_failed_scans_and_outliers_are_named(report):
    scans = pd.read_table(report.parent / "quality" / "desc-T1w_scans.tsv", index_col="scan")
    assert scans.verdict[scans.verdict != "passed"].to_dict() == {"sub-0005": "failed", "sub-0777": "outlier"}


def test_chromium_sorts_and_filters_it_and_the_page_logs_nothing(report, chromium, tmp_path):
    used = report.with_name("used.html")
    used.write_text(report.read_text().replace("</body>", f"{USER}</body>"))
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [
        chromium,
        *options,
        f"--user-data-dir={tmp_path}",
        "--enable-logging=stderr",
        "--dump-dom",
        used.as_uri(),
    ]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    [message] = [line for line in seen.stderr.splitlines() if ":CONSOLE" in line]
    assert json.loads(re.search(r"{.*}", message)[0]) == {"first": "sub-0777", "shown": 1, "broken": 0}
