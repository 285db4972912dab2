"""The runbook, against the conditions and reasons in the operator's source."""

import re

from rendering import ROOT

SOURCE = ROOT / "operator/src"


def names_in(file, before=""):
    code = file.read_text().split("#[cfg(test)]\nmod tests")[0]
    return set(re.findall(before + r'"((?:[A-Z][a-z]+)+)"', code))


def test_it_explains_every_condition_reason_and_event_and_no_other():
    real = names_in(SOURCE / "notice.rs") | names_in(SOURCE / "report.rs", r"&str = ")
    for file in SOURCE.rglob("*.rs"):
        real |= names_in(file, r"::(?:normal|warning)\(\s*")

    page = (ROOT / "docs/runbook.md").read_text()
    entries = set(re.findall(r"^### (\w+)$", page, re.MULTILINE))
    first_cells = "".join(re.findall(r"^\|[^|]*", page, re.MULTILINE))
    entries |= set(re.findall(r"`(\w+)`", first_cells))
    # These need no action, and are explained with their conditions.
    assert entries == real - {"HasQuorum", "Pending"}
