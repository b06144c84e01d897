"""The sentences that say which rows were grouped, and what that changed."""

from kurves.baselines.run import Run
from kurves.grouping.proposal import Proposal
from kurves.messages import Catalogue, catalogue
from kurves.metrics.ranking import Area
from kurves.report.number_formats import fixed, interval


def _describe_proposal(proposal: Proposal, translate: Catalogue) -> str:
    return translate(
        f"grouping.{proposal.reason}", column=proposal.column, rows=proposal.related_row_count
    )


def describe_reasons(run: Run) -> str:
    """Return why the detected groups were formed, as one phrase."""
    translate = catalogue(run.lang)
    phrases = (
        _describe_proposal(proposal, translate) for proposal in run.evidence.grouping.applied
    )
    return translate("word.semicolon").join(dict.fromkeys(phrases))


def _describe_detection(run: Run) -> list[str]:
    evidence, translate = run.evidence, catalogue(run.lang)
    effect = "folds"
    if not evidence.is_fitted_here or evidence.rows.times is not None:
        effect = "intervals"
    elif evidence.scheme == "test" or evidence.unseen_groups:
        effect = "tuning"
    sentences = [
        translate("grouping.related", reasons=describe_reasons(run)),
        translate(f"grouping.{effect}", count=evidence.grouping.group_count),
    ]
    if areas := evidence.random_split:
        values = {f"random_{area.key}": areas[area] for area in Area}
        values |= {area.key: run.models[0].areas[area].value for area in Area}
        sentences.append(translate("grouping.random_split", **values))
    if evidence.scheme != "check":
        sentences.append(translate("grouping.override"))
    return sentences


def _describe_unseen_groups(run: Run) -> list[str]:
    unseen, translate = run.evidence.unseen_groups, catalogue(run.lang)
    if unseen is None:
        return []
    row_count = len(run.evidence.rows)
    sentences = [translate("grouping.shared", count=unseen.shared_row_count, rows=row_count)]
    name = run.best.name if run.best.name in run.unseen_areas else run.models[0].name
    if unseen.rows is None or name not in run.unseen_areas:
        return [*sentences, translate("grouping.no_unseen")]
    areas = run.unseen_areas[name]
    values = {area.key: f"{fixed(areas[area].value)} ({interval(areas[area])})" for area in Area}
    key = "grouping.unseen_folds" if unseen.is_cross_validated else "grouping.unseen_rows"
    return [*sentences, translate(key, model=name, rows=len(unseen.rows), **values)]


def describe_grouping(run: Run) -> list[str]:
    """Return the opening paragraphs of the verdict; none if no groups were detected."""
    detection = _describe_detection(run) if run.evidence.grouping.is_detected else []
    return list(
        map(catalogue(run.lang).sentences, filter(None, [detection, _describe_unseen_groups(run)]))
    )
