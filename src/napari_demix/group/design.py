"""The design matrix of a study, and the contrast that tests each of its terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.errors import InputError, require_choice
from napari_demix.group.cells import Cells, label
from napari_demix.group.formula import parse, written
from napari_demix.group.variables import (
    is_covariate,
    levels_of,
    require_complete,
    require_one_spelling,
    variable,
)

__all__ = ["Design", "Term", "build_design", "default_formula", "levels_of"]


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction."""

    name: str
    variables: tuple[str, ...]
    contrast: np.ndarray
    """(degrees of freedom, design columns)"""
    meaning: str
    """What a positive effect says, such as ``patient − control``."""


@dataclass(frozen=True)
class Design:
    """Level 2's fixed effects, and who was scanned when."""

    terms: tuple[Term, ...]
    subjects: np.ndarray
    """For each scan, the number of its subject, or of whatever has the random effect."""
    occasions: np.ndarray
    """For each scan, a number that it shares with the other runs of its subject and visit."""
    cells: Cells

    @classmethod
    def of(cls, cells: Cells, subjects: np.ndarray, occasions: np.ndarray) -> "Design":
        return cls(tuple(_term(one, cells) for one in cells.products), subjects, occasions, cells)

    @property
    def formula(self) -> str:
        """With every term spelled out, and each column's type and reference given once."""
        spelled: dict[str, str] = {}

        def spell(name: str) -> str:
            if name in spelled:
                return spelled[name]
            spelled[name], levels = written(name, None), self.cells.levels(name)
            return written(name, bool(levels), levels[0] if levels else None)

        return " + ".join(":".join(map(spell, term.variables)) for term in self.terms) or "1"

    @property
    def matrix(self) -> np.ndarray:
        """(scans, columns), with numeric covariates centred."""
        return self.cells.matrix

    @property
    def columns(self) -> tuple[str, ...]:
        return self.cells.columns

    def hypothesis(self, asked: Any) -> tuple[str, str, np.ndarray]:
        """The name, meaning and (h, columns) weights of a term, a sum of cells, or weights."""
        is_text = isinstance(asked, str)
        if is_text and ("[" not in asked or asked in (term.name for term in self.terms)):
            term = self.term(asked)
            return term.name, term.meaning, term.contrast
        weights = self.cells.contrast(asked) if is_text else np.atleast_2d(np.asarray(asked, float))
        is_usable = np.isfinite(weights).all() and np.abs(weights).max(initial=0) > 1e-12
        if weights.shape[1:] != (len(self.columns),) or not is_usable:
            raise InputError(
                f"A contrast needs one weight for each of {', '.join(self.columns)}, not all zero."
            )
        return (asked, asked, weights) if is_text else ("contrast", str(weights.tolist()), weights)

    def term(self, name: str) -> Term:
        """Find a term by its name, with its variables in any order."""
        variables = sorted({one for term in self.terms for one in term.variables})
        known = ", ".join(term.name for term in self.terms) or "none, for lack of covariates"
        problem = InputError(f"The model has no term {name!r}. Its terms are: {known}.")
        try:
            asked = parse(name, variables)
        except InputError:
            raise problem from None
        for term in self.terms:
            if set(term.variables) == set(asked.columns) and not set("+*") & set(asked.text):
                return term
        raise problem


def default_formula(table: pd.DataFrame) -> str:
    """The sum of the columns that vary and are neither paths, identifiers nor head motion."""
    return " + ".join(written(name, None) for name in table if is_covariate(table, name))


def build_design(
    table: pd.DataFrame, formula: str | None, names: Sequence[str], grouping: str | None = None
) -> Design:
    """Build the design from one row per scan; ``names`` are the scans' names, for messages.

    ``grouping`` is the column that has the random effect, if that is not ``subject``.
    """
    if grouping is not None:
        require_choice("grouping column", grouping, list(table.columns))
        require_complete(table[grouping], names)
    text = default_formula(table.drop(columns=grouping or [])) if formula is None else formula
    parsed = parse(text, [name for name in table.columns if name != "path"])
    variables = {
        name: variable(
            table[name], parsed.is_categorical.get(name), parsed.references.get(name), names
        )
        for name in parsed.columns
    }
    cells = Cells(parsed.text, pd.DataFrame(variables, index=range(len(table))))
    subjects, occasions = _hierarchy(table, grouping, cells.matrix)
    _require_estimable(cells, len(np.unique(occasions)))
    return Design.of(cells, subjects, occasions)


def _hierarchy(
    table: pd.DataFrame, grouping: str | None, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    def numbered(column: str) -> np.ndarray:
        # The runs of a single subject are the units of a study about that subject.
        if column not in table or table[column].nunique() == 1:
            return np.arange(len(table))
        numbers, levels = pd.factorize(table[column].map(label), sort=True)
        require_one_spelling(levels, column)
        return numbers

    people, groups = numbered("subject"), numbered(grouping or "subject")
    n_pairs = len(set(zip(people, groups, strict=True)))
    is_alias = len(set(people)) == len(set(groups)) == n_pairs
    is_nested = not is_alias and len(set(people)) < len(people)
    has_visits = "visit" in table and not is_nested and table["visit"].nunique() > 1
    keys = np.column_stack([people, groups, numbered("visit") if has_visits else people, matrix])
    occasions = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    if is_nested and len(set(occasions)) > len(set(people)):
        raise InputError(
            f"This model needs random effects for both subject and {grouping}, and there can be "
            f"only one. Put {grouping} in the formula instead."
        )
    return groups, occasions


def _term(variables: tuple[str, ...], cells: Cells) -> Term:
    parts = []
    for name in variables:
        if not (levels := cells.levels(name)):
            parts.append(f"per unit of {name}")
        else:
            parts.append(
                f"{levels[1]} − {levels[0]}" if len(levels) == 2 else f"any difference by {name}"
            )
    meaning = parts[0] if len(parts) == 1 else " × ".join(f"({part})" for part in parts)
    return Term(":".join(variables), variables, cells.differences(variables), meaning)


def _require_estimable(cells: Cells, n_units: int) -> None:
    if cells.products and n_units <= (n_columns := len(cells.columns)):
        raise InputError(
            f"The model has {n_columns} coefficients, too many for {n_units} independent scans. "
            "Use fewer covariates."
        )
    lengths = np.linalg.norm(cells.matrix, axis=0)
    _, singular, right = np.linalg.svd(cells.matrix / np.where(lengths, lengths, 1), False)
    if singular[-1] < 1e-7:
        involved = [c for c, w in zip(cells.columns, right[-1], strict=True) if abs(w) > 1e-4]
        raise InputError(
            f"The effects of {', '.join(involved)} cannot be told apart: the covariates are "
            "collinear, or a combination of levels has no scans. Simplify the formula."
        )
