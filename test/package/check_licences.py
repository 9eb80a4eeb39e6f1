"""Checks a package's licence metadata with other people's parsers.

usage: check_licences.py DOCUMENTATION_FOLDER SPDX_EXPRESSION
"""

import re
import sys
from pathlib import Path

from debian.copyright import Copyright
from packaging.licenses import canonicalize_license_expression

folder, expression = Path(sys.argv[1]), sys.argv[2]
assert canonicalize_license_expression(expression) == expression
granted = set(expression.split(" AND "))
# SQLite and the Unicode tables are in no crate's manifest.
assert granted >= {"MIT", "blessing", "Unicode-3.0"}, granted

with (folder / "copyright").open(encoding="utf-8") as file:
    debian = Copyright(file, strict=True)
assert set(debian.header.license.synopsis.split(" and ")) == granted

index = (
    (folder / "third-party/crates.txt").read_text(encoding="utf-8").split("\n====")[0]
)
crates = re.findall(r"^(\S+) (\d\S+) \((.*)\) ", index, re.MULTILINE)
assert len(crates) > 50
for name, version, declared in crates:
    terms = [
        set(re.split(r" OR | ?/ ?", term.strip("()")))
        for term in declared.split(" AND ")
    ]
    assert all(choices & granted for choices in terms), (name, declared)

    paragraph = debian.find_files_paragraph(f"vendor/{name}-{version}/src/lib.rs")
    assert paragraph.files != ("*",), name
    assert paragraph.copyright and paragraph.license.text, name
    stated = [
        set(term.split(" or "))
        for term in re.split(",? and ", paragraph.license.synopsis)
    ]
    for choices in terms:
        plain = {choice for choice in choices if " WITH " not in choice}
        assert any(plain <= term for term in stated), (name, declared, stated)

holder = debian.find_files_paragraph("Cargo.toml").copyright
assert "rocprof-tool contributors" in holder, holder
