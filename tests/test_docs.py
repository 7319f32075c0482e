"""The manual agrees with the product. `python tests/test_docs.py` rewrites the generated reference."""

import re
from pathlib import Path

from minibuild.cli.commands.help import description, spelling
from minibuild.cli.options.flags import FLAGS

PROJECT = Path(__file__).resolve().parent.parent
REFERENCE = PROJECT / "docs/reference/flags.md"


def flag_reference():
    lines = [
        "# Flags",
        "",
        "This page is [generated](../../CONTRIBUTING.md#adding) from the table of flags.",
    ]
    for group in dict.fromkeys(flag.group for flag in FLAGS.values()):
        lines += ["", f"## {group.capitalize()}", "", "| Flag | Meaning |", "|---|---|"]
        rows = [(f"`{spelling(flag)}`", description(flag)) for flag in FLAGS.values() if flag.group == group]
        lines += ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join(lines) + "\n"


def test_the_flag_reference_is_current():
    assert REFERENCE.read_text() == flag_reference()


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]+\.md)", (PROJECT / "README.md").read_text()))
    assert linked == {str(page.relative_to(PROJECT)) for page in PROJECT.glob("docs/**/*.md")}


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    dead = []
    for page in [*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md"), *PROJECT.glob("examples/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {path}#{anchor}")
    assert dead == []


def test_ci_calls_the_test_command_of_the_readme():
    [command] = [line for line in (PROJECT / "README.md").read_text().splitlines() if "bin/pytest" in line]
    assert command in (PROJECT / ".ci/run").read_text()


if __name__ == "__main__":
    REFERENCE.write_text(flag_reference())
