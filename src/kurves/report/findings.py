"""A finding as a sentence."""

from kurves.calls import quoted_for_a_shell
from kurves.evaluation.evidence import Detail, Finding
from kurves.messages import Catalogue

MOST_QUOTED = 5


def drop_option(column: str) -> str:
    return f"--drop {quoted_for_a_shell(column)}"


def texts(detail: Detail) -> list[str]:
    return list(map(str, detail if isinstance(detail, list) else [detail]))


def finding_text(finding: Finding, say: Catalogue) -> str:
    values = dict(finding.evidence)
    for key in values.keys() & {"labels", "new_levels", "known_levels"}:
        values[key] = say.quoted(texts(values[key]), MOST_QUOTED)
    if isinstance(values.get("rows"), list):
        values["rows"] = say.join(texts(values["rows"])[:MOST_QUOTED])
    if finding.code == "leak":
        values["option"] = drop_option(str(values["column"]))
    if finding.code == "repeated-id":
        values["option"] = quoted_for_a_shell(str(values["column"]))
    if finding.code == "reversed":
        values["option"] = quoted_for_a_shell(str(values["model"]))
    if finding.code == "weak-segment":
        values["value"] = values["value"] or say("word.empty")
    if finding.code == "drift":
        values["table"] = say(f"word.{values['table']}_table")
    return say(f"finding.{finding.code}.{finding.kind}", **values)
