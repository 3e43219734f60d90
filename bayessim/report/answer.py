"""The opening of a report: the results in plain sentences, the most important first."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from bayessim.core.text import listing
from bayessim.report import measure_summaries, ranking
from bayessim.report.best_possible import best_possible, inexact_oracles
from bayessim.report.cells import CellResults, condition_for
from bayessim.report.classifier_tables import size_needed
from bayessim.report.rows import sample_sizes
from bayessim.report.statement import Statement
from bayessim.report.tables import findings_of, summary_of
from bayessim.report.text import with_error
from bayessim.report.verdict import Verdict

_MOST_CHECKS = 3
_MOST_ANSWERS = 3  # to one question, from different cells


def answer(cells: Sequence[CellResults], verdict: Verdict) -> list[Statement]:
    """The opening's paragraphs. A failed check comes before any number that rests on it."""
    alarms = [cell.check_message for cell in cells if cell.fails_its_check][:_MOST_CHECKS]
    reassurances = []
    if verdict.agrees:
        reassurances.append(verdict.sentence)
    else:
        alarms.append(verdict.sentence)
    if cells[0].is_fitted and not any(cell.fails_its_check for cell in cells):
        reassurances.append(cells[0].check_message)
    winners = ranking.winners(cells)
    statements = [
        *(Statement(text, is_alarm=True) for text in alarms),
        *map(Statement, best_possible(cells)),
        *map(Statement, inexact_oracles(cells)),
        replace(winners, heading="Classifiers, by expected cost") if winners else None,
        Statement(ranking.meaning_of_a_tie(cells)),
        Statement(ranking.closest(cells[0]) if len(cells) == 1 else ""),
        ranking.failed_fits(cells),
        measure_summaries.measures(cells),
        measure_summaries.error_estimators(cells),
        *_by_question(cells, _stated_rules),
        *_by_question(cells, _sample_sizes),
        *_by_question(cells, _analyses),
        *map(Statement, reassurances),
    ]
    return [
        statement for statement in statements if statement and (statement.text or statement.table)
    ]


def _by_question(
    cells: Sequence[CellResults], answers_in: Callable[[CellResults], dict[str, str]]
) -> list[Statement]:
    """A statement for each question, with its answer in each part of the sweep."""
    cells_with: dict[str, dict[str, list[CellResults]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        for question, words in answers_in(cell).items():
            cells_with[question][words].append(cell)
    statements = []
    for question, by_answer in cells_with.items():
        answers = list(by_answer)
        if len(by_answer[answers[0]]) == len(cells):
            statements.append(Statement(answers[0], heading=question))
            continue
        text = "This depends on the cell."
        if len(answers) > _MOST_ANSWERS:
            text = "These are the two ends of the sweep; each cell has its own answer."
            answers = [answers[0], answers[-1]]
        items = []
        for words in answers:
            some = by_answer[words]
            items.append(f"Where {condition_for(some, cells) or some[0].name}: {words}")
        statements.append(Statement(text, items, heading=question))
    return statements


def _analyses(cell: CellResults) -> dict[str, str]:
    return {title: summary_of(cell, name) for name, title in findings_of(cell).items()}


def _sample_sizes(cell: CellResults) -> dict[str, str]:
    searches = list(sample_sizes(cell.groups))
    if not searches:
        return {}
    needs = " ".join(f"For {search['classifier']}, {size_needed(search)}." for search in searches)
    return {f"Training cases needed for {searches[0]['goal']} (95% interval)": needs}


def _stated_rules(cell: CellResults) -> dict[str, str]:
    regrets = [scores["regret"] for scores in cell.stated_scores.values() if "regret" in scores]
    if not regrets:
        return {}
    costs = listing(f"{row['rule']} costs {with_error(row)}" for row in regrets)
    return {"The stated rules": f"{costs} a case above the least."}
