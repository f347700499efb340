"""Rows of the design for chosen covariate values, from which all contrasts are made."""

import itertools
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from napari_demix.errors import InputError, require_choice
from napari_demix.group.formula import any_of


def label(value: Any) -> str:
    """A level as text, the same for 1 and 1.0."""
    return f"{value:.12g}" if isinstance(value, float) else normalize("NFKC", str(value)).strip()


class Cells:
    """Variables that are not chosen are averaged: factors over levels, numbers at their mean.

    This works on the design's rows for each term's levels, so it holds for any coding.
    """

    def __init__(self, formula: str, variables: pd.DataFrame) -> None:
        """``formula`` calls the i-th variable ``x{i}``."""
        self.variables = variables
        self._spec: Any = None
        self.matrix = np.ones((len(variables), 1))
        self.columns: tuple[str, ...] = ("Intercept",)
        self.products: list[tuple[str, ...]] = []
        if variables.shape[1]:
            from formulaic import model_matrix

            matrix = model_matrix(formula, self._aliased(variables), context={}, na_action="raise")
            self.matrix, self._spec = np.asarray(matrix, float), matrix.model_spec
            names = {f"x{index}": name for index, name in enumerate(variables)}
            alias = re.compile(r"(?:^|(?<=:))x\d+(?=\[|:|$)")
            self.columns = tuple(
                alias.sub(lambda m: names.get(m[0], m[0]), c) for c in self._spec.column_names
            )
            factors = ([one.expr for one in term.factors] for term in self._spec.terms)
            self.products = [tuple(names[a] for a in one) for one in factors if one != ["1"]]

    def levels(self, name: str) -> list[str]:
        """With the reference first; none for a number."""
        column = self.variables[name]
        return list(column.cat.categories) if column.dtype == "category" else []

    def row(self, values: Mapping[str, Any]) -> np.ndarray:
        """The weights on the design's columns that give the mean map for these values."""
        chosen: dict[str, tuple[list[Any], np.ndarray]] = {}
        for name, value in values.items():
            require_choice("covariate", name, list(self.variables))
            if levels := self.levels(name):
                require_choice(f"level of {name}", value := label(value), levels)
            elif not np.isfinite(value := pd.to_numeric(value, errors="coerce")):
                raise InputError(f"{name} takes a number, not {values[name]!r}.")
            chosen[name] = [value], np.ones((1, 1))
        return self._rows(chosen)[0]

    def differences(self, names: Sequence[str]) -> np.ndarray:
        """Each level minus the reference, or one unit more, in all of these variables at once."""
        chosen = {}
        for name in names:
            values: list[Any] = [*self.levels(name)] or [0.0, 1.0]
            chosen[name] = values, np.eye(len(values))[1:] - np.eye(len(values))[0]
        return self._rows(chosen)

    def contrast(self, text: str) -> np.ndarray:
        """Rows from text such as ``group[a]:visit[2] - 0.5 * group[b]``; ``;`` starts a row."""
        levels = any_of(level for name in self.variables for level in self.levels(name))
        choice = rf"`?({any_of(self.variables)})`?\[({levels}|[^\]]*)\]"
        weight = r"\s*(?P<row>;)?\s*(?P<sign>[-+−])?\s*(?:(?P<weight>\d*\.?\d+)\s*\*\s*)?"
        cell = re.compile(rf"{weight}(?P<cell>{choice}(?:\s*:\s*{choice})*)\s*")
        rows, position = [np.zeros(len(self.columns))], 0
        while position < len(text):
            match = cell.match(text, position)
            if match is None or (position and not (match["sign"] or match["row"])):
                raise InputError(
                    f"Cannot read {text[position:]!r} in the contrast. Write sums of weighted "
                    "cells, such as group[patient]:visit[2] - group[control]:visit[2]."
                )
            if match["row"]:
                rows.append(np.zeros(len(self.columns)))
            size = float(match["weight"] or 1) * (-1 if match["sign"] in ("-", "−") else 1)
            rows[-1] += size * self.row(dict(re.findall(choice, match["cell"])))
            position = match.end()
        return np.array(rows)

    def _rows(self, chosen: Mapping[str, tuple[list[Any], np.ndarray]]) -> np.ndarray:
        if self._spec is None:
            return np.ones((1, 1))
        values, weights = {}, {}
        for name, column in self.variables.items():
            average = self.levels(name) or [column.mean()]
            even = np.full((1, len(average)), 1 / len(average))
            values[name], weights[name] = chosen.get(name, (average, even))
        # A term's columns depend on its own variables alone, so the others need only one value.
        cells, mixes = list[tuple[Any, ...]](), []
        for product in [(), *self.products]:
            own = [values[name] if name in product else values[name][:1] for name in values]
            cells.extend(itertools.product(*own))
            parts = (
                w if n in product else w.sum(axis=1, keepdims=True) for n, w in weights.items()
            )
            mixes.append(reduce(np.kron, parts))
        grid = pd.DataFrame(cells, columns=self.variables.columns).astype(self.variables.dtypes)
        rows = np.asarray(self._spec.get_model_matrix(self._aliased(grid)), float)
        blocks = np.split(rows, np.cumsum([mix.shape[1] for mix in mixes])[:-1])
        places = self._spec.term_indices.values()
        return np.hstack(
            [mix @ block[:, at] for mix, block, at in zip(mixes, blocks, places, strict=True)]
        )

    def _aliased(self, table: pd.DataFrame) -> pd.DataFrame:
        """With numbers centred, and the only names that formulaic ever sees."""
        columns = (
            table[name] if self.levels(name) else table[name] - self.variables[name].mean()
            for name in self.variables
        )
        return pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)})
